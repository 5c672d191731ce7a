"""Writes English out as it is said.

A form is rewritten only where it has one reading. Anything else is said part by part, in the order that it is
written, so that the listener is left with the same doubt as a reader would be, and with no wrong answer to it.
"""

from __future__ import annotations

from svc.text.english import amounts, codes, dashes, dates, names, signs
from svc.text.english.forms import rewritten


def spell_english(text: str, day_first: bool | None) -> str:
    """`day_first` is whether 03/04/2026 is in April. With None, such a date is said as it is written."""
    forms = [*dates.forms(day_first), *codes.FORMS, *amounts.FORMS, *dates.YEARS, *amounts.NUMBERS, *names.FORMS]
    return rewritten(text, [*forms, *dashes.FORMS, *signs.FORMS])
