"""Floors on the sound of a voice that is briefly tuned from the base model. No measure here is svc's own."""

import re

import numpy as np
import pytest
import soundfile
import soxr
import torch
from helpers import decibels
from stored.takes import RECORDING, RELEASE, SPEECH, WORDS, load

import svc

LISTENER = "openai/whisper-tiny"


def require(model):
    import huggingface_hub

    try:
        huggingface_hub.hf_hub_download(model, "config.json")
    except Exception as error:  # the client's errors vary by release
        pytest.skip(f"{model} cannot be downloaded: {error}")


@pytest.fixture(scope="module")
def voice(tmp_path_factory):
    require("openai/whisper-base")
    run = tmp_path_factory.mktemp("tuned") / "run"
    svc.train(RECORDING, run, init_from="svc:base", max_steps=15, accelerator="cpu", precision="32")
    return load(run)


def transcript(samples, rate):
    import transformers

    processor = transformers.WhisperProcessor.from_pretrained(LISTENER)
    model = transformers.WhisperForConditionalGeneration.from_pretrained(LISTENER)
    features = processor(soxr.resample(samples, rate, 16000), sampling_rate=16000, return_tensors="pt").input_features
    prompt = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
    *ids, end = processor.tokenizer.convert_tokens_to_ids([*prompt, "<|endoftext|>"])
    with torch.inference_mode():
        heard = model.get_encoder()(features)
        while ids[-1] != end and len(ids) < 40:
            ids.append(int(model(encoder_outputs=heard, decoder_input_ids=torch.tensor([ids])).logits[0, -1].argmax()))
    return processor.tokenizer.decode(ids, skip_special_tokens=True)


def word_errors(text, wanted):
    """Count the words that must be added, dropped or replaced."""
    found, wanted = (re.findall("[a-z']+", each.lower()) for each in (text, wanted))
    row = list(range(len(wanted) + 1))
    for word in found:
        above, row = row, [row[0] + 1]
        for place, other in enumerate(wanted):
            row.append(min(row[-1] + 1, above[place + 1] + 1, above[place] + (word != other)))
    return row[-1]


def periods(samples, rate):
    """Find the pitch in Hz, and its autocorrelation from 0 to 1, of 20 ms at a time, every 10 ms."""
    x, lags = soxr.resample(samples, rate, 32000).astype(float), np.arange(64, 320)
    found = []
    for start in range(0, len(x) - 960, 320):
        shifted = np.lib.stride_tricks.sliding_window_view(x[start : start + 960], 640)
        norms = np.linalg.norm(shifted, axis=1) + 1e-2
        likeness = (shifted @ shifted[0] / norms / norms[0])[lags]
        best = (likeness - 0.05 * np.log2(lags)).argmax()  # two periods are as alike as one
        found.append((32000 / lags[best], likeness[best]))
    return np.array(found).T


AH, EE = (850, 1300, 2900, 3900), (330, 2600, 3200, 4100)


def held_vowel(f0_hz, seconds=2, rate=44100, formants=AH, effort_db=0):
    """A vowel of harmonics alone, with no vibrato."""
    time, hz = np.arange(round(seconds * rate)) / rate, f0_hz * np.arange(1, 8000 // f0_hz)
    formants = np.array(formants)[:, None]
    response = (formants**2 / (formants**2 - hz**2 + 150j * hz)).prod(0) / hz
    response *= 10 ** (np.interp(hz, (1000, 2000), (0, effort_db)) / 20)
    wave = (response @ np.exp(2j * np.pi * np.outer(hz, time))).real
    return 0.1 * wave / wave.std(), rate


def test_its_words_are_understood(voice):
    require(LISTENER)
    text = transcript(*voice.convert(*soundfile.read(SPEECH), transpose=-3))
    assert word_errors(text, WORDS) <= 1, text


@pytest.mark.parametrize("semitones", [0, 5])
def test_it_follows_the_melody_of_speech(voice, semitones):
    source = soundfile.read(SPEECH)
    wanted_hz, wanted_likeness = periods(*source)
    found_hz, likeness = periods(*voice.convert(*source, transpose=semitones))
    voiced = wanted_likeness > 0.9
    cents = np.abs(1200 * np.log2(found_hz / wanted_hz) - 100 * semitones)[voiced]
    assert voiced.sum() > 100
    assert np.median(cents) < 15 and np.mean(cents < 50) > 0.9
    assert np.median(likeness[voiced]) > 0.88


@pytest.mark.parametrize("f0_hz", [220, 294, 440])  # within the speaker's range, at its top, and above it
def test_a_held_note_is_in_tune_steady_and_free_of_buzz(voice, f0_hz):
    source, _ = held_vowel(f0_hz)
    samples, rate = voice.convert(source, 44100)
    second = samples[rate // 2 :][:rate].astype(float)
    power = np.abs(np.fft.rfft(second * np.blackman(rate))[:5000]) ** 2
    hz = np.arange(len(power))
    off_hz = np.abs(hz - f0_hz * np.maximum(1, np.round(hz / f0_hz)))  # from the nearest harmonic of the note asked for
    on_harmonic, upper = off_hz <= 4, hz > 1500

    harmonics_to_noise_db = 10 * np.log10(power[on_harmonic].sum() / power[~on_harmonic].sum())
    upper_harmonics_db = 10 * np.log10(power[on_harmonic & upper].sum() / power.sum())
    # Breath is spread between the harmonics, but a buzz puts tones there.
    buzz_db = 10 * np.log10(power[off_hz > 20].max() / power.max())
    levels_db = [decibels(part) for part in np.split(second, 10)]
    assert harmonics_to_noise_db > 13
    assert bands_db(source)[2] - 2 < upper_harmonics_db < -6  # no duller than its source, whose effort it follows
    assert buzz_db < -33
    assert levels_db == pytest.approx([-20] * 10, abs=2)


def bands_db(samples, rate=44100):
    """The shares of the power under 600 Hz, up to 1,500 Hz and up to 4,000 Hz."""
    power, hz = np.abs(np.fft.rfft(samples * np.hanning(len(samples)))) ** 2, np.fft.rfftfreq(len(samples), 1 / rate)
    return 10 * np.log10(np.histogram(hz, (100, 600, 1500, 4000), weights=power)[0] / power.sum())


def first_vowel_db(voice, formants, *company):
    source = np.concatenate([held_vowel(220, 0.7, formants=formants)[0], *company])
    return bands_db(voice.convert(source, 44100, speaker=0, check=False).samples[4410:][:22050])


@pytest.mark.parametrize("is_stored", [False, True])
def test_a_lone_vowel_stays_open_or_closed(voice, is_stored):
    """An open vowel has its first two formants in the middle band, and a closed one has neither."""
    voice = load(RELEASE / "voice.safetensors") if is_stored else voice
    assert first_vowel_db(voice, AH)[1] > -3 and first_vowel_db(voice, EE)[1] < -15


def test_a_vowel_is_as_open_alone_as_in_company(voice):
    speech = soxr.resample(*soundfile.read(SPEECH), 44100)
    company = np.zeros(8000), 0.1 * speech / speech.std()
    for formants in (AH, EE):
        assert first_vowel_db(voice, formants)[:2] == pytest.approx(
            first_vowel_db(voice, formants, *company)[:2], abs=5
        )


def test_a_belt_stays_brighter_than_a_soft_note(voice):
    notes = [held_vowel(262, 1, effort_db=effort_db)[0] for effort_db in (-8, 8, -8)]
    samples, _ = voice.convert(np.concatenate(notes), 44100, check=False)
    soft, belted, soft_again = (bands_db(note[11025:-11025])[2] for note in np.split(samples, 3))
    assert belted > max(soft, soft_again) + 8
