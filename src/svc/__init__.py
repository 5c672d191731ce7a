"""Train a VITS voice from a folder of recordings, then sing or speak with it. See docs/python.md.

Each name is imported when it is first used, so importing this does no work.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from svc.api.conversion import Conversions as Conversions, Converted as Converted, convert as convert
    from svc.api.evaluation import evaluate as evaluate
    from svc.api.export import Export as Export, export as export
    from svc.api.info import ModelInfo as ModelInfo, info as info
    from svc.api.library import import_voice as import_voice, list_voices as list_voices
    from svc.api.preparation import (
        Aligned as Aligned,
        Clustered as Clustered,
        Preparation as Preparation,
        align as align,
        prepare as prepare,
        train_clusters as train_clusters,
    )
    from svc.api.singing import sing as sing
    from svc.api.speech import speak as speak
    from svc.api.training import Training as Training, train as train
    from svc.api.transcription import Transcribed as Transcribed, transcribe as transcribe
    from svc.api.voices import Audio as Audio, LoadedVoice as LoadedVoice, load_voice as load_voice
    from svc.errors import Cancelled as Cancelled, UserError as UserError
    from svc.evaluation.report import Evaluation as Evaluation
    from svc.inference.live.session import (
        LiveSession as LiveSession,
        find_sound_devices as find_sound_devices,
        list_sound_devices as list_sound_devices,
    )
    from svc.inference.live.stream import Stream as Stream
    from svc.inference.live.timing import Timing as Timing
    from svc.inference.tuning import Gate as Gate, Tuning as Tuning
    from svc.utils.progress import Progress as Progress

__version__ = "0.1.0"
_HOMES = {
    "api.conversion": ("Conversions", "Converted", "convert"),
    "api.evaluation": ("evaluate",),
    "api.export": ("Export", "export"),
    "api.info": ("ModelInfo", "info"),
    "api.library": ("import_voice", "list_voices"),
    "api.preparation": ("Aligned", "Clustered", "Preparation", "align", "prepare", "train_clusters"),
    "api.singing": ("sing",),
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


if not TYPE_CHECKING:  # or a type checker would let any name pass
    __all__ = sorted(name for names in _HOMES.values() for name in names)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})

    def __getattr__(name: str) -> Any:
        for home, names in _HOMES.items():
            if name in names:
                return getattr(importlib.import_module(f"svc.{home}"), name)
        raise AttributeError(f"module 'svc' has no attribute {name!r}")
