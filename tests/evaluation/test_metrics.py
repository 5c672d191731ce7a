"""The real models, on recordings whose words and speakers are known."""

import importlib.util

import numpy as np
import pytest
import soundfile
import torch
from helpers import reference

from svc.errors import UserError
from svc.evaluation.metrics import MetricModels, resample_for_metrics, words_of


@pytest.fixture(scope="module")
def models():
    reference("data", "sources")
    if not importlib.util.find_spec("resemblyzer"):
        pytest.skip("the eval extra is not installed")
    try:
        return MetricModels("openai/whisper-tiny")
    except UserError as error:
        if "Could not download" not in str(error):
            raise
        pytest.skip(str(error))


def clip(name):
    return resample_for_metrics(*soundfile.read(reference("data", "sources", f"{name}.flac"), dtype="float32"))


def test_words_and_their_language_are_heard(models):
    heard, language = models.transcribe(clip("aew_arctic_a0003"))
    said = words_of("For the twentieth time that evening the two men shook hands.")
    assert language == "en" and models.word_errors(said, words_of(heard)) <= 1
    assert models.word_errors(said, ["well", *said[:4], "morning", *said[7:]]) == 4


def test_a_speaker_is_closer_to_themselves_than_to_another(models):
    first, second, other = (models.embed(clip(name)) for name in ("p225_003", "p225_020", "p226_005"))
    assert first @ second > first @ other + 0.15
    assert np.isfinite(models.embed(np.zeros(16000, np.float32))).all()


def test_naturalness_is_the_librarys_own_and_falls_with_noise(models):
    from speechmos import dnsmos

    clean = clip("p225_003")[:72500]
    assert models.naturalness(clean) == pytest.approx(dnsmos.run(clean, 16000)["p808_mos"], abs=1e-3)
    assert models.naturalness(clean + 0.05 * np.random.randn(len(clean))) < models.naturalness(clean) - 0.5


def test_case_and_punctuation_are_not_errors():
    assert words_of("Don\N{RIGHT SINGLE QUOTATION MARK}t -- 'STOP', Zoë!") == ["don't", "stop", "zoë"]
    assert words_of("今日は ok") == ["今", "日", "は", "ok"]


def test_transformers_logging_and_the_random_state_are_left_as_they_were(models, caplog):
    from transformers import logging

    caplog.set_level(logging.INFO, "transformers")
    logging.enable_progress_bar()
    state = torch.get_rng_state()
    MetricModels("openai/whisper-tiny").transcribe(clip("p225_003")[:8000])
    assert logging.get_verbosity() == logging.INFO and logging.is_progress_bar_enabled()
    assert torch.equal(torch.get_rng_state(), state)
