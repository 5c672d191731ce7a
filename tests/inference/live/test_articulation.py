"""The source is noise. The result is that noise in another voice, with some faults."""

import numpy as np
from helpers import decibels

from svc.config import load_config
from svc.inference.features import Features, Span
from svc.inference.live.articulation import Articulation
from svc.inference.live.timing import BlockFrames

HOP, SOUNDS, SOUND_FRAMES = 512, 200, 10


def articulated(source, result, content, is_voiced):
    articulate, blocks = Articulation(load_config().audio, BlockFrames(2, 3, 2, 1)), []
    rms, voiced = np.full(7, 0.05), np.full(7, is_voiced)
    for first in range(0, len(content) - 7, 2):
        features = Features([Span(content[first:][:7], 0, 0, 7)], 200 * voiced, voiced, rms, rms)
        window = slice(first * HOP, (first + 7) * HOP)
        blocks.append(articulate(source[window], result[window], features)[2 * HOP : 4 * HOP])
    return np.concatenate([result[: 2 * HOP], *blocks, result[(2 + 2 * len(blocks)) * HOP :]])


def example():
    """The voice is duller than the source, and makes one sound 6 dB louder than the other. A fault is 3 dB."""
    sound, fault = np.random.choice([-1.0, 1.0], (2, SOUNDS))
    source = 0.05 * np.random.randn(SOUNDS * SOUND_FRAMES * HOP)
    right = np.convolve(source, [0.25, 0.5, 0.25], "same") * 10 ** (3 * sound / 20).repeat(SOUND_FRAMES * HOP)
    result = right * 10 ** (3 * fault / 20).repeat(SOUND_FRAMES * HOP)
    return source, right, result, np.tile(sound.repeat(SOUND_FRAMES)[:, None], 8)


def test_it_mends_faults_and_keeps_the_voice():
    source, right, result, content = example()
    late = slice(len(source) // 2, None)
    mended = articulated(source, result, content, False)
    assert decibels((mended - right)[late]) < decibels((result - right)[late]) - 6
    assert decibels((articulated(source, right, content, False) - right)[late]) < decibels(right[late]) - 25


def test_a_held_note_is_left_alone():
    source, _, result, content = example()
    change = articulated(source, result, content, True) - result
    assert np.abs(change[:22050]).max() > 1e-3 and np.abs(change[44100:]).max() < 1e-7
