"""Abbreviations, initials and Roman numerals."""

from __future__ import annotations

import re

from svc.text.english.words import after, before, cardinal, full_stop, name_follows, ordinal


def _table(text: str) -> dict[str, str]:
    return {short: " ".join(words) for short, *words in map(str.split, text.split(","))}


# These lead up to the next word, and so never end a sentence.
_LEADING = _table(
    """Mr Mister, Mrs Missus, Ms Miz, Messrs Messers, Prof Professor, Capt Captain, Gen General, Lt Lieutenant,
    Sgt Sergeant, Col Colonel, Maj Major, Cpl Corporal, Adm Admiral, Cmdr Commander, Gov Governor, Sen Senator,
    Rep Representative, Pres President, Rev Reverend, Hon Honorable, Fr Father, Mt Mount, Ft Fort"""
)
_ALSO_WORDS = ("Gen", "Col", "Rep", "Rev", "Hon", "Sen", "Fr", "Ft", "Gov", "Pres")  # or names: they need their point
_LINKING = _table("e.g for example, i.e that is, vs versus, approx approximately, cf compare, incl including")
_NUMBERED = _table("no number, nos numbers, vol volume, ch chapter, fig figure, p page, pp pages, apt apartment")
_NUMBERED.update(_table("ext extension, eq equation, tel telephone"))
_TRAILING = _table(
    """Ave Avenue, Blvd Boulevard, Rd Road, Ln Lane, Hwy Highway, Pkwy Parkway, Ct Court, Sq Square, Jr Junior,
    Sr Senior, Inc Incorporated, Ltd Limited, Corp Corporation, Co Company, Bros Brothers, Dept Department,
    dept department, Univ University, etc et cetera, misc miscellaneous, govt government, Assn Association,
    Calif California, Fla Florida, Esq Esquire"""
)
_BEFORE_SAINTS = r"(?:Mount|Port|Fort|Lake|East|West|North|South|Old|New|Of|At|In|To|From|On|The|Near|Visit|day) $"

_RULERS = """
Alexander Alfonso Benedict Boniface Carlos Catherine Charles Christian Clement Constantine Darius David Edward
Elizabeth Felipe Ferdinand Francis Frederick George Gregory Gustav Harald Harold Henry Innocent Isabella Ivan James
John Joseph Julius Leo Leopold Louis Ludwig Mary Mehmed Napoleon Nicholas Otto Paul Peter Philip Pius Ramesses
Ramses Richard Robert Thomas Thutmose Urban Victor Wilhelm William
"""
_RULER = re.compile(rf"\b(?:{'|'.join(_RULERS.split())})(?: [A-Z][a-z]*)?,? $")
_CROWNED = re.compile(r"\b(?:King|Queen|Pope|Emperor|Empress|Tsar|Czar|Sultan|Pharaoh|Prince)(?: [A-Z]\w+){1,2} $")
_COUNTED = r"act|appendix|article|book|bowl|chapter|class|episode|level|part|phase|scene|section|stage|type|volume|war"
_ROMAN = re.compile(r"(?<= )(?=[IVXL])(?:XL|L?X{0,3})(?:IX|IV|V?I{0,3})(?<! )(?![\w-]|['\u2019](?!s\b))")
_ROMAN_VALUES = {"I": 1, "V": 5, "X": 10, "L": 50}


def spell_abbreviations(text: str) -> str:
    def leading(match: re.Match[str]) -> str:
        is_title = after(match).lstrip()[:1].isupper() and (match[2] or match[1] not in _ALSO_WORDS)
        return _spaced(_LEADING[match[1]], match) if is_title or match[1] in ("Mr", "Mrs") else match[0]

    def trailing(match: re.Match[str]) -> str:
        return _TRAILING[match[1]] + full_stop(match, match[1] != "etc")

    text = re.sub(r"(?i)\bhttps?://(?:www\.)?", "", text)
    text = re.sub(r"\b(Dr|St)\b(\.?)(?![-'\u2019])", _title_or_street, text)
    text = re.sub(rf"\b({'|'.join(_LEADING)})\b(\.?)", leading, text)
    linking = "|".join(f"[{short[0]}{short[0].upper()}]{re.escape(short[1:])}" for short in _LINKING)
    text = re.sub(rf"\b({linking})\b\.?", lambda match: _spaced(_LINKING[match[1].lower()], match), text)
    numbered = rf"(?i)(?<![\w.])(?!(?-i:no\.))({'|'.join(_NUMBERED)})\. ?(?=[0-9])"
    text = re.sub(numbered, lambda match: f"{_NUMBERED[match[1].lower()]} ", text)
    text = re.sub(rf"\b({'|'.join(_TRAILING)})\b(?:\.|(?<!Co)(?![-'\u2019]))", trailing, text)
    text = re.sub(r"(?<=\w) v\.(?= [A-Z])", " versus", text)
    text = re.sub(r"\bet al\.", lambda match: "et al" + full_stop(match), text)
    text = re.sub(r"\bw/(o\b| )", lambda match: "without" if match[1] == "o" else "with ", text)
    text = re.sub(r"\band/or\b", "and or", text)
    text = re.sub(r"\b(?:Ph\.D|[A-Za-z](?:\.[A-Za-z]){1,7})\.(?!\w)", _initialism, text)
    return re.sub(r"(?<![\w.'\u2019°-])[A-HJ-Z]\.(?= [A-Z])", _initial, text)


def _spaced(words: str, match: re.Match[str]) -> str:
    return words + " " * after(match)[:1].isalnum()


def _title_or_street(match: re.Match[str]) -> str:
    title, street = ("Doctor", "Drive") if match[1] == "Dr" else ("Saint", "Street")
    is_named = re.search(r"(?:\b[A-Z]\w*|[0-9](?:st|nd|rd|th)) $", before(match))
    # A capital that starts the sentence is no sign of a street's name.
    is_surely_named = re.search(r"[\w,] (?:[A-Z]\w*|[0-9]+(?:st|nd|rd|th)) $", before(match))
    if name_follows(match) and (match[1] == "Dr" or not is_surely_named or re.search(_BEFORE_SAINTS, before(match))):
        return _spaced(title, match)
    return street + full_stop(match) if is_named else title + full_stop(match) if match[1] == "Dr" else match[0]


def _initialism(match: re.Match[str]) -> str:
    """espeak-ng spells out letters with points between them, but ends the sentence at a point after them."""
    return match[0][:-1].replace("Ph.", "P.H.").upper() + full_stop(match, True)


def _initial(match: re.Match[str]) -> str:
    is_label = re.search(rf"(?i)\b(?:{_COUNTED}|plan|option|vitamin|point|figure|letter|key of|in) $", before(match))
    if is_label or not name_follows(match):
        return match[0]
    return "Eigh" if match[0] == "A." else match[0][0]  # which would be read as the article


def spell_numerals(text: str) -> str:
    return _ROMAN.sub(_numeral, text)


def _numeral(match: re.Match[str]) -> str:
    values = [_ROMAN_VALUES[letter] for letter in match[0]]
    number = sum(-value if value < following else value for value, following in zip(values, [*values[1:], 0]))
    earlier, is_letter = before(match), len(match[0]) == 1
    may_be_pronoun = match[0] == "I" and not re.match(r"[.,;:!?)]|$| of\b|['\u2019]s", after(match))
    if counted := re.search(rf"(?i)\b({_COUNTED}) $", earlier):
        is_noun = counted[1].islower() or re.search(r"(?i)\b(?:the|this|that|civil|cold|great) \w+ $", earlier)
        return match[0] if may_be_pronoun and is_noun else cardinal(number)
    is_initial = is_letter and name_follows(match)
    if number < 30 and (_CROWNED.search(earlier) or (_RULER.search(earlier) and not (may_be_pronoun or is_initial))):
        return f"the {ordinal(number)}"
    is_title = not is_letter and "L" not in match[0] and re.search(r"\b(?!(?:An?|The|His|Her) )[A-Z][a-z]+ $", earlier)
    return cardinal(number) if is_title else match[0]
