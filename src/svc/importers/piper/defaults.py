"""The Piper voice that reads a language, or starts a training in it, when none is named.

Each has open recordings by its MODEL_CARD, as has any voice that it was fine-tuned from.
"""

from __future__ import annotations

from typing import NamedTuple

from svc.config.schema import language_family

CATALOGUE = "https://huggingface.co/rhasspy/piper-voices"


class OpenVoice(NamedTuple):
    name: str
    licence: str


_PUBLIC, _FROM_HI_FI = "public domain", "CC0, and fine-tuned from a voice under CC BY 4.0"
VOICES = {
    "de": OpenVoice("de_DE-thorsten-medium", "CC0"),
    "en": OpenVoice("en_US-ljspeech-medium", _PUBLIC),
    "en-gb": OpenVoice("en_GB-cori-medium", "CC BY 4.0"),
    "es": OpenVoice("es_ES-davefx-medium", "CC0"),
    "es-419": OpenVoice("es_MX-ald-medium", "the Unlicense"),
    "fi": OpenVoice("fi_FI-harri-medium", "CC0"),
    "fr": OpenVoice("fr_FR-siwis-medium", "CC BY 4.0"),
    "hu": OpenVoice("hu_HU-anna-medium", _FROM_HI_FI),
    "it": OpenVoice("it_IT-serena-medium", "CC BY 4.0"),
    "nl": OpenVoice("nl_BE-rdh-medium", "CC0"),
    "pl": OpenVoice("pl_PL-gosia-medium", _FROM_HI_FI),
    "pt": OpenVoice("pt_BR-cadu-medium", "CC0"),
    "ru": OpenVoice("ru_RU-denis-medium", "CC0"),
    "sk": OpenVoice("sk_SK-lili-medium", _FROM_HI_FI),
    "sv": OpenVoice("sv_SE-nst-medium", "CC0"),
}
# A reader near the voice's own pitch converts more clearly (docs/quality.md).
_LOWER = {"en_US-ljspeech-medium": OpenVoice("en_US-john-medium", _PUBLIC)}
_LOW_HZ = 145


def reader_for(language: str, median_hz: float | None) -> OpenVoice | None:
    voice = voice_for(language)
    return _LOWER.get(voice.name, voice) if voice and median_hz and median_hz < _LOW_HZ else voice


def voice_for(language: str) -> OpenVoice | None:
    with_region = "-".join(language.lower().replace("_", "-").split("-")[:2])
    return VOICES.get(with_region) or VOICES.get(language_family(language))
