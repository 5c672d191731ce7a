"""Writes English out as it is said. Each step takes a paragraph, and leaves what it does not know as it is."""

from __future__ import annotations

import re

from svc.text.english.amounts import spell_amounts
from svc.text.english.dates import spell_dates, spell_times, spell_years
from svc.text.english.names import spell_abbreviations, spell_numerals
from svc.text.numbers import spell_numbers

# espeak-ng runs hyphenated words together, so these would sound different for how they were typed.
_HYPHENS = re.compile(r"(?i)((?:twen|thir|for|fif|six|seven|eigh|nine)ty|watt|\boh)-(?=[a-z])")


def spell_english(text: str, day_first: bool) -> str:
    """`day_first` is whether 03/04/2026 is in April."""
    text = spell_numerals(spell_abbreviations(spell_times(spell_dates(text, day_first))))
    return _HYPHENS.sub(r"\1 ", spell_numbers(spell_years(spell_amounts(text)), "en"))
