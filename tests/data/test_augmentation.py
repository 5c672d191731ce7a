import itertools
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import tone, write_song

from svc.audio.reading import AudioFile
from svc.config import load_config
from svc.data.augmentation import with_augmented_copies
from svc.data.batches import Example, examples_of
from svc.data.corpus import find_corpus
from svc.data.loading import from_workers
from svc.features.preprocessors import preprocessor_for
from svc.inference.recording import Analyser
from svc.training.tasks import Tools, task_for


class Listener:
    """An encoder whose features are each frame's level and strongest frequency."""

    sample_rate, hop, frame_rate, width = 16000, 320, 50.0, 2

    def encode(self, samples):
        frames = np.pad(samples, (0, -len(samples) % 320)).reshape(-1, 320)
        return np.stack([frames.std(1), 4 * np.abs(np.fft.rfft(frames, 4000)).argmax(1)], 1).astype(np.float32)


def test_a_copy_keeps_the_timing_and_moves_the_spectrum(config_file):
    config = load_config(config_file, ["data.disguises=12", "content.centring=0"])
    samples = np.concatenate([np.zeros(32000, np.float32), tone(1000, 1, harmonics=1)])
    content = Listener().encode(samples)
    copies = with_augmented_copies(samples, content, config, Listener()).reshape(150, 13, 2)
    assert (copies[:, 0] == content).all()
    onsets = (copies[:, :, 0] > 0.5 * copies[110:, :, 0].mean(0)).argmax(0)
    assert np.abs(onsets - 100).max() <= 1
    heard_hz = np.median(copies[110:, 1:, 1], 0)
    assert 795 < heard_hz.min() < 900 and 1100 < heard_hz.max() < 1255


def test_some_copies_are_heard_in_short_pieces_at_other_levels(config_file):
    heard = []

    class Recorder(Listener):
        def encode(self, samples):
            heard.append((len(samples) / 16000, 20 * np.log10(samples.std() / song.std())))
            return super().encode(samples)

    song = tone(300, 6)
    with_augmented_copies(song, Listener().encode(song), load_config(config_file, ["data.disguises=12"]), Recorder())
    seconds, gains_db = np.array(heard).T
    assert 0.4 <= seconds.min() < 0.6 and 4 <= np.sum(seconds > 4.5) <= 10
    assert -9 < gains_db.min() < -5 and 5 < gains_db.max() < 9


def test_a_window_has_the_expression_that_converting_would_give_it(config_file):
    write_song(Path("voice/a.wav"), 0, seconds=2)
    config = load_config(config_file, ["model.expression=true", "data.max_clip_seconds=5"])
    task = task_for(config)
    prepared, _ = task.prepare(find_corpus(Path("voice")), Tools(torch.device("cpu")))
    sampler = task.sampler(examples_of(prepared.training["voice"], 0))
    wanted = Analyser(config, None, preprocessor_for(config)).curves(AudioFile(Path("voice/a.wav"), 16000)).expression
    windows = sampler.draw(0, 100)
    batch = sampler.collate(windows)
    assert wanted.std(1).min() > 0.02 and 7 < sum(window.is_plain for window in windows) < 25
    for window, *found in zip(windows, batch.effort, batch.breathiness):
        own = wanted[:, window.start :][:, : window.frames] * (not window.is_plain)
        np.testing.assert_allclose(np.stack(found), own, atol=1e-4)


def sampler_of(config_file, *settings):
    write_song(Path("voice/a.wav"), 0)
    task = task_for(load_config(config_file, settings))
    prepared, _ = task.prepare(find_corpus(Path("voice")), Tools(torch.device("cpu")))
    return task.sampler([Example(clip, 0) for clip in prepared.training["voice"]])


def test_batches_pair_each_copy_with_the_clips_own_audio(config_file):
    plain, sampler = sampler_of(config_file), sampler_of(config_file, "data.disguises=2")
    assert {window.copy for window in sampler.draw(0, 40)} == {0, 1, 2}
    wanted = plain.collate(plain.draw(0, 1))
    found = sampler.collate([sampler.draw(0, 1)[0]._replace(copy=number) for number in range(3)])
    assert (found.audio == wanted.audio).all()
    assert [torch.equal(content, wanted.content[0]) for content in found.content] == [True, False, False]


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
def test_workers_read_the_same_batches(config_file):
    sampler = sampler_of(config_file, "train.loader_workers=2")
    batches = from_workers(sampler, 7, slice(1, None, 2), torch.device("cpu"))
    for found, wanted in itertools.islice(zip(batches, sampler.batches(7, share=slice(1, None, 2))), 5):
        assert all(map(torch.equal, found, wanted))
    batches.close()
