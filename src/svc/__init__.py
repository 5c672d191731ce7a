"""Train a VITS voice from a folder of recordings, then sing or speak with it. See docs/python.md.

Each name is imported when it is first used, so importing this does no work.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from svc.api.conversion import Conversions, Converted, convert
    from svc.api.evaluation import evaluate
    from svc.api.export import Export, export
    from svc.api.info import ModelInfo, info
    from svc.api.library import import_voice, list_voices
    from svc.api.preparation import Aligned, Clustered, Preparation, align, prepare, train_clusters
    from svc.api.speech import speak
    from svc.api.training import Training, train
    from svc.api.transcription import Transcribed, transcribe
    from svc.api.voices import Audio, LoadedVoice, load_voice
    from svc.errors import Cancelled, UserError
    from svc.evaluation.report import Evaluation
    from svc.inference.live.session import LiveSession, find_sound_devices, list_sound_devices
    from svc.inference.live.stream import Stream
    from svc.inference.live.timing import Timing
    from svc.inference.tuning import Gate, Tuning
    from svc.utils.progress import Progress

__version__ = "0.1.0"
__all__ = [
    "Aligned",
    "Audio",
    "Cancelled",
    "Clustered",
    "Conversions",
    "Converted",
    "Evaluation",
    "Export",
    "Gate",
    "LiveSession",
    "LoadedVoice",
    "ModelInfo",
    "Preparation",
    "Progress",
    "Stream",
    "Timing",
    "Training",
    "Transcribed",
    "Tuning",
    "UserError",
    "align",
    "convert",
    "evaluate",
    "export",
    "find_sound_devices",
    "import_voice",
    "info",
    "list_sound_devices",
    "list_voices",
    "load_voice",
    "prepare",
    "speak",
    "train",
    "train_clusters",
    "transcribe",
]

_HOMES = {
    "api.conversion": ("Conversions", "Converted", "convert"),
    "api.evaluation": ("evaluate",),
    "api.export": ("Export", "export"),
    "api.info": ("ModelInfo", "info"),
    "api.library": ("import_voice", "list_voices"),
    "api.preparation": ("Aligned", "Clustered", "Preparation", "align", "prepare", "train_clusters"),
    "api.speech": ("speak",),
    "api.training": ("Training", "train"),
    "api.transcription": ("Transcribed", "transcribe"),
    "api.voices": ("Audio", "LoadedVoice", "load_voice"),
    "errors": ("Cancelled", "UserError"),
    "evaluation.report": ("Evaluation",),
    "inference.live.session": ("LiveSession", "find_sound_devices", "list_sound_devices"),
    "inference.live.stream": ("Stream",),
    "inference.live.timing": ("Timing",),
    "inference.tuning": ("Gate", "Tuning"),
    "utils.progress": ("Progress",),
}


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if not TYPE_CHECKING:  # or a type checker would let any name pass

    def __getattr__(name: str) -> Any:
        for home, names in _HOMES.items():
            if name in names:
                return getattr(importlib.import_module(f"svc.{home}"), name)
        raise AttributeError(f"module 'svc' has no attribute {name!r}")
