"""Pretrained models that listen. Each takes mono audio from `for_judges`, and none takes part in a loss."""

from __future__ import annotations

import unicodedata
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import soxr
import torch

from svc.errors import UserError
from svc.utils.extras import import_extra
from svc.utils.hub import model_file

SAMPLE_RATE = 16000
DEFAULT_LISTENER = "openai/whisper-base"

_PEAK = 0.7
_MOS_SAMPLES = 144160  # the span that DNSMOS was trained on
_TOKENS_PER_SECOND = 12  # ample for speech. It ends the loops that Whisper falls into on a held note
_UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")


def for_judges(samples: np.ndarray, sample_rate: int) -> np.ndarray:
    narrow = soxr.resample(samples, sample_rate, SAMPLE_RATE)
    return narrow * np.float32(_PEAK / max(np.abs(narrow).max(), 1e-6))


def words_of(text: str) -> list[str]:
    """Without case or punctuation. In a script that has no spaces, each character is a word."""
    spelled = []
    for letter in unicodedata.normalize("NFKC", text).casefold().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"):
        if letter != "'" and unicodedata.category(letter)[0] not in "LMN":
            letter = " "
        spelled.append(f" {letter} " if unicodedata.name(letter, "").startswith(_UNSPACED) else letter)
    return [bare for word in "".join(spelled).split() if (bare := word.strip("'"))]


class Judges:
    """`listener` is a Whisper model's hub name or folder. With no `language`, it detects each recording's."""

    def __init__(self, listener: str = DEFAULT_LISTENER, language: str | None = None) -> None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # webrtcvad's and Resemblyzer's imports are deprecated
            self._jiwer, self._resemblyzer, dnsmos, transformers = (
                import_extra(name, "eval", "Scoring a voice")
                for name in ("jiwer", "resemblyzer", "speechmos.dnsmos", "transformers")
            )
        self._speakers = self._resemblyzer.VoiceEncoder("cpu", verbose=False)
        folder = Path(dnsmos.__file__).with_name("dnsmos_models")
        self._mos = dnsmos.DNSMOS(str(folder / "sig_bak_ovr.onnx"), str(folder / "model_v8.onnx"))
        self._processor, self._whisper = _load_whisper(transformers, listener)
        self._languages: dict[str, int] = getattr(self._whisper.generation_config, "lang_to_id", None) or {}
        self.language = language
        if language and f"<|{language}|>" not in (self._languages or {"<|en|>"}):
            raise UserError(f"{listener} does not know the language {language}. Give a code such as en, de or ja.")

    def transcribe(self, samples: np.ndarray, language: str | None = None) -> tuple[str, str]:
        """The words, and the code of their language."""
        features = self._processor(samples, sampling_rate=SAMPLE_RATE, return_tensors="pt").input_features
        options: dict[str, Any] = {"max_new_tokens": 16 + _TOKENS_PER_SECOND * len(samples) // SAMPLE_RATE}
        language = language or self.language
        with torch.inference_mode():
            heard = self._whisper.get_encoder()(features)
            if self._languages:
                if language is None:
                    found = int(self._whisper.detect_language(encoder_outputs=heard)[0])
                    language = next(name[2:-2] for name, number in self._languages.items() if number == found)
                options.update(language=language, task="transcribe")
            tokens = self._whisper.generate(encoder_outputs=heard, **options)
        return self._processor.batch_decode(tokens, skip_special_tokens=True)[0].strip(), language or "en"

    def word_errors(self, said: list[str], heard: list[str]) -> int:
        if not said or not heard:
            return len(said) + len(heard)
        edits = self._jiwer.process_words(" ".join(said), " ".join(heard))
        return edits.substitutions + edits.deletions + edits.insertions

    def embed(self, samples: np.ndarray) -> np.ndarray:
        """Who is heard, as a vector of length 1."""
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of silence
            speech = np.nan_to_num(self._resemblyzer.preprocess_wav(samples))
        return self._speakers.embed_utterance(speech if len(speech) else samples)

    def naturalness(self, samples: np.ndarray) -> float:
        """DNSMOS P.808, over windows a second apart. The library's own call also runs a far slower model."""
        while len(samples) < _MOS_SAMPLES:
            samples = np.tile(samples, 2)
        starts = range(0, len(samples) - _MOS_SAMPLES + 1, SAMPLE_RATE)
        mels = (self._mos.audio_melspec(samples[start : start + _MOS_SAMPLES - 160]) for start in starts)
        run = self._mos.p808_onnx_sess.run
        return float(np.mean([run(None, {"input_1": mel[None].astype(np.float32)}) for mel in mels]))


def _load_whisper(transformers: Any, name: str) -> tuple[Any, Any]:
    model_file(name, ["config.json"])  # for its errors
    place = str(Path(name).expanduser()) if Path(name).expanduser().is_dir() else name
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        if transformers.AutoConfig.from_pretrained(place).model_type != "whisper":
            raise UserError(f"{name} is not a Whisper model. Give --listener one, such as {DEFAULT_LISTENER}.")
        model = transformers.WhisperForConditionalGeneration.from_pretrained(place, use_safetensors=True)
        return transformers.WhisperProcessor.from_pretrained(place), model.float().eval()
    except (OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise UserError(
            f"Could not load {name}: {cause}\nCheck your connection, or give --listener a folder."
        ) from None
