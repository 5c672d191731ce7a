import numpy as np
import pytest
import torch
from helpers import decibels, tone

from svc.dsp.chunks import chunks, join, quiet_cuts, split
from svc.dsp.level import WORKING_RMS, follow_level, frame_rms, levelling_gain, limit_peaks, sounding_windows
from svc.dsp.oscillator import pulse_train, sample_phase
from svc.dsp.pitch import fill_gaps, frame_phase


@pytest.mark.parametrize("f0", [55.0, 220.0, 1400.0])
def test_pulses_are_a_sum_of_harmonics_with_unit_power(f0):
    rate, hop, curve = 44100, 512, np.full((1, 40), f0, np.float32)
    cycles = sample_phase(torch.from_numpy(curve), torch.from_numpy(frame_phase(curve, rate / hop)), rate, hop)
    found = pulse_train(torch.from_numpy(curve), cycles, rate)[0]
    angle = 2 * np.pi * f0 * np.arange(40 * hop) / rate
    expected = 2 * np.sqrt(f0 / rate) * sum(np.cos(k * angle) for k in range(1, int(0.49 * rate / f0) + 1))
    assert decibels(found.numpy() - expected) < -60
    assert decibels(found.numpy()) == pytest.approx(0, abs=0.3)


def test_phase_is_still_exact_after_an_hour():
    phase = frame_phase(np.full(360_001, 440.25, np.float32), 100.0)
    assert abs(np.exp(2j * np.pi * phase[-1]) - np.exp(2j * np.pi * 440.25 * 3600)) < 1e-3


def test_gaps_are_filled_geometrically():
    assert fill_gaps(np.array([0, 100, 0, 400, 0.0])) == pytest.approx([100, 100, 200, 400, 400])
    assert (fill_gaps(np.zeros(3)) > 0).all()


def test_rms_of_a_sine_ignores_dc():
    rms = frame_rms(tone(200, 1, harmonics=1) + 0.3, 160)
    assert len(rms) == 100
    assert rms[3:-3] == pytest.approx(0.1 / np.sqrt(2), rel=0.01)


def test_levelling_ignores_pauses():
    sound, pause = np.full(100, 0.02), np.full(5000, 1e-4)
    assert levelling_gain(np.r_[pause, sound]) == pytest.approx(WORKING_RMS / 0.02)
    assert levelling_gain(np.zeros(10)) == 1


def test_following_a_level():
    wanted = np.repeat([0.1, 0.01, 0.0], 200)
    result = follow_level(tone(200, 6), wanted, 160).reshape(3, -1)[:, 8000:-8000]
    assert [decibels(part) for part in result[:2]] == pytest.approx([-20, -40], abs=0.2)
    assert not result[2].any()


def test_limiter_touches_only_the_neighbourhood_of_a_peak():
    signal = tone(200, 1)
    signal[8000] = 3
    limited = limit_peaks(signal, 160)
    assert np.abs(limited).max() < 1
    assert np.array_equal(limited[:6000], signal[:6000])


@pytest.mark.parametrize("seed", range(20))
def test_chunks_join_back_into_the_signal(seed):
    random = np.random.default_rng(seed)
    signal = random.standard_normal(random.integers(1, 3000)).astype(np.float32)
    pieces = list(chunks(np.array_split(signal, random.integers(1, 9)), 10, 40, 7))
    assert max(len(piece.samples) for piece in pieces) <= (40 + 2 * 7) * 10
    assert np.array_equal(np.concatenate(list(join(pieces, 10, 3)))[: len(signal)], signal)


def test_join_fades_between_chunks_that_disagree():
    pieces = [p._replace(samples=p.samples + n) for n, p in enumerate(chunks([np.zeros(1000)], 10, 40, 7))]
    assert np.abs(np.diff(np.concatenate(list(join(pieces, 10, 5))))).max() == pytest.approx(1 / 50)


def test_cuts_fall_in_pauses_and_lose_nothing():
    rms = np.ones(1000)
    rms[290:310] = rms[640:660] = 0
    cuts = quiet_cuts(rms, 400)
    assert len(cuts) == 4
    assert not rms[cuts[1:-1]].any()
    signal = np.arange(10000, dtype=np.float32)
    assert np.array_equal(np.concatenate(list(split(np.array_split(signal, 7), cuts, 10))), signal)


def test_a_recording_with_no_pause_is_still_cut():
    lengths = np.diff(quiet_cuts(np.ones(5000), 400))
    assert 130 < lengths.min() <= lengths.max() <= 400


@pytest.mark.parametrize("window, hop", [(1, 1), (1, 7), (50, 3), (64, 64), (33, 100), (3000, 11)])
def test_sounding_windows_of_a_stream_equal_those_summed_one_by_one(window, hop):
    samples = np.random.default_rng(0).standard_normal(1000) * np.linspace(0, 1, 1000) ** 2
    starts = np.arange(0, 1001, hop) - window // 2
    energy = np.array([np.square(samples[max(0, start) : start + window]).sum() for start in starts])
    found = sounding_windows(np.split(samples, [0, 1, 64, 65, 700]), window, hop, -10)
    assert found.tolist() == (energy > energy.max() / 10).tolist()
