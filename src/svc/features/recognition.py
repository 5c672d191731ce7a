"""Speech recognition, by Whisper through transformers."""

from __future__ import annotations

from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Iterator, NamedTuple

import numpy as np
import torch
from huggingface_hub import utils as hub_utils

from svc.config.schema import DEFAULT_LISTENER
from svc.errors import UserError
from svc.utils.extras import errors_only, import_extra
from svc.utils.hub import model_file

SAMPLE_RATE = 16000

_TOKENS_PER_SECOND = 12  # ample for speech. It ends the loops that Whisper falls into on a held note


class Recognition(NamedTuple):
    text: str
    language: str
    confidence: float = 1.0  # the geometric mean of its tokens' chances
    no_speech: float = 0.0  # the chance of that


class Recogniser:
    """`name` is a Whisper model's hub name or folder, and `choice` how the user names another."""

    def __init__(self, name: str, choice: str, device: torch.device | str = "cpu") -> None:
        self.name, self._device = name, device
        self._transformers = import_extra("transformers", "tts", "Transcribing")
        with torch.random.fork_rng([]), self._quiet():  # new layers draw random weights
            self._processor, model = _load(self._transformers, name, choice)
        self._model, self._tokens = model.to(device), model.generation_config
        known = getattr(self._tokens, "lang_to_id", None) or {}
        self._languages: dict[str, int] = {token[2:-2]: number for token, number in known.items()}

    def require_language(self, language: str) -> None:
        if language not in (self._languages or {"en"}):
            raise UserError(f"{self.name} does not know the language {language}. Give a code such as en, de or ja.")

    @torch.inference_mode()
    def language_of(self, samples: np.ndarray) -> str:
        return self._detected(self._encoded(samples))

    @torch.inference_mode()
    def __call__(self, samples: np.ndarray, language: str | None = None, rated: bool = False) -> Recognition:
        """Hear up to 30 s at `SAMPLE_RATE`. Only a `rated` result says how sure it is."""
        encoded = self._encoded(samples)
        language = (language or self._detected(encoded)) if self._languages else "en"
        options: dict[str, Any] = {"language": language, "task": "transcribe"} if self._languages else {}
        most = 16 + _TOKENS_PER_SECOND * len(samples) // SAMPLE_RATE
        with self._quiet():
            tokens = self._model.generate(encoder_outputs=encoded, max_new_tokens=most, **options)[0]
        text = self._processor.decode(tokens, skip_special_tokens=True).strip()
        return Recognition(text, language, *(self._rating(encoded, tokens.tolist(), language, most) if rated else ()))

    def _encoded(self, samples: np.ndarray) -> Any:
        features = self._processor(samples, sampling_rate=SAMPLE_RATE, return_tensors="pt").input_features
        return self._model.get_encoder()(features.to(self._device))

    def _detected(self, encoded: Any) -> str:
        if not self._languages:
            return "en"
        with self._quiet():
            found = int(self._model.detect_language(encoder_outputs=encoded)[0])
        return next(name for name, number in self._languages.items() if number == found)

    def _rating(self, encoded: Any, tokens: list[int], language: str, most: int) -> tuple[float, float]:
        ids, end = self._tokens, self._processor.tokenizer.eos_token_id
        task = [self._languages[language], ids.task_to_id["transcribe"]] if self._languages else []
        prompt, words = [ids.decoder_start_token_id, *task, ids.no_timestamps_token_id], [x for x in tokens if x < end]
        given = torch.tensor([prompt + words], device=self._device)
        chances = self._model(encoder_outputs=encoded, decoder_input_ids=given).logits[0].log_softmax(1)
        said = chances[range(len(prompt) - 1, len(chances)), [*words, end]]
        is_looping = len(words) >= most - 1
        return 0.0 if is_looping else float(said.mean().exp()), float(chances[0, ids.no_timestamps_token_id - 1].exp())

    @contextmanager
    def _quiet(self) -> Iterator[None]:
        logging = self._transformers.logging
        with errors_only("transformers"), ExitStack() as restore:
            if logging.is_progress_bar_enabled():
                if hub_utils.are_progress_bars_disabled():  # transformers switches the hub's bars along with its own
                    restore.callback(hub_utils.disable_progress_bars)
                restore.callback(logging.enable_progress_bar)
                logging.disable_progress_bar()
            yield


def _load(transformers: Any, name: str, choice: str) -> tuple[Any, Any]:
    model_file(name, ["config.json"])  # for its errors
    place = str(Path(name).expanduser()) if Path(name).expanduser().is_dir() else name
    try:
        if transformers.AutoConfig.from_pretrained(place).model_type != "whisper":
            raise UserError(f"{name} is not a Whisper model. Give {choice} one, such as {DEFAULT_LISTENER}.")
        model = transformers.WhisperForConditionalGeneration.from_pretrained(place, use_safetensors=True)
        return transformers.WhisperProcessor.from_pretrained(place), model.float().eval()
    except (OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise UserError(f"Could not load {name}: {cause}\nCheck your connection, or give {choice} a folder.") from None
