"""Abbreviations, capitals, initials and Roman numerals."""

from __future__ import annotations

import re

from svc.text.english.forms import Form, after, before, follows
from svc.text.english.words import cardinal, full_stop, is_name, name_follows, ordinal, spelled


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
_RULER = re.compile(rf"\b(?:{'|'.join(_RULERS.split())})(?: [A-Z][a-z]*)? $")
_CROWNED = re.compile(r"\b(?:King|Queen|Pope|Emperor|Empress|Tsar|Czar|Sultan|Pharaoh|Prince)(?: [A-Z]\w+){1,2} $")
_COUNTED = r"act|appendix|article|book|bowl|chapter|class|episode|level|part|phase|scene|section|stage|type|volume|war"
_ROMAN = r"(?<![\w.'’/\\-])(?=[IVXL])(?:XL|L?X{0,3})(?:IX|IV|V?I{0,3})(?<=[IVXL])(?![\w-]|\.\w|['’](?!s\b))"
_ALSO_LETTERS = ("IV", "VI", "XI", "XX", "XXX", "XL", "LI", "LV", "LX", "LIV")
_ROMAN_VALUES = {"I": 1, "V": 5, "X": 10, "L": 50}
_DETERMINERS = "THE|AN?|OUR|YOUR|THEIR|NEW"
_SMALL_WORDS = "AND|AN?|ALL|AGAIN|ALONE|AT|FOR|HERE|IN|IS|NOW|ON|OUT|THE|TO|TODAY|UP|WAS|WHAT|WITH|YOUR"


def _leading(match: re.Match[str]) -> str | None:
    is_title = re.match(r" ?[A-Z](?:\w|\. ?[A-Z])", after(match)) and (match[2] or match[1] not in _ALSO_WORDS)
    return _LEADING[match[1]] if is_title or match[1] in ("Mr", "Mrs") else None


def _trailing(match: re.Match[str]) -> str | None:
    """Write out what ends a name. With no name before it, "Ave" may be Latin, and "Sr." a nun."""
    if (
        match[1][0].isupper()
        and match[1] not in ("Dept", "Univ")
        and not re.search(r"(?:[A-Z0-9]\w*\.?,?|&|and) $", before(match))
    ):
        return None
    if match[1] == "Sr" and name_follows(match):
        return None
    return _TRAILING[match[1]] + full_stop(match, match[1] != "etc")


def _title_or_street(match: re.Match[str]) -> str | None:
    title, street = ("Doctor", "Drive") if match[1] == "Dr" else ("Saint", "Street")
    is_named = re.search(r"(?:\b[A-Z]\w*|[0-9](?:st|nd|rd|th)) $", before(match))
    # A capital that starts the sentence is no sign of a street's name.
    is_surely_named = re.search(r"[\w,] (?:[A-Z]\w*|[0-9]+(?:st|nd|rd|th)) $", before(match))
    is_address = re.search(
        r"(?:\b(?:[0-9]+|on|down|along|off) (?:[A-Z]\w* ){1,2}|[0-9](?:st|nd|rd|th) )$", before(match)
    )
    if name_follows(match) and not (is_address and match[2] and is_surely_named and match[1] == "St"):
        is_doubtful = match[1] == "St" and is_surely_named and not re.search(_BEFORE_SAINTS, before(match))
        has_number = re.search(r"\b[0-9]+ (?:[A-Z]\w* ){1,2}$", before(match))
        return spelled(match[1]) if is_doubtful or has_number else title
    if is_surely_named or (is_named and match[1] == "St"):
        return street + full_stop(match)
    return title + full_stop(match) if match[1] == "Dr" else None


def _initialism(match: re.Match[str]) -> str:
    """espeak-ng spells out letters with points between them, but ends the sentence at a point after them."""
    return match[0][:-1].replace("Ph.", "P.H.").upper() + full_stop(match, True)


def _initial(match: re.Match[str]) -> str | None:
    is_label = follows(match, rf"{_COUNTED}|plan|option|vitamin|point|figure|letter|key of|in")
    return None if is_label or not name_follows(match) else spelled(match[0][0])


def _letter_a(match: re.Match[str]) -> str | None:
    """Tell the letter from the article, which no digit touches, no sign follows, and has no capital mid-sentence."""
    earlier, later = before(match), after(match)
    is_letter = earlier[-1:].isdigit() or re.match(
        r"-?[0-9]|[#♯♭²³^]| ?(?:[=<>!]=|= |[+*/×<>] (?:[0-9(]|[b-z]\b))|[+=*/×&](?![0-9])|[<>][a-z]\b|\)", later
    )
    is_inside = match[0] == "A" and re.search(r"\w[a-z] $|[&/+]$|\+ $", earlier) and re.match(" [a-z]", later)
    return spelled("A") if is_letter or is_inside else None


def _shouted(match: re.Match[str]) -> str | None:
    """Tell "GIVE IT TO US" from "THE US ARMY" and "IT JOBS". espeak-ng spells both words out."""
    earlier, later = before(match), after(match)
    if re.search(rf"\b(?:{_DETERMINERS}) $", earlier) or (match[0] == "US" and not re.search("[A-Z] $", earlier)):
        return None
    ends = re.search(r"\b(?!IN |OF )[A-Z]{2,} $", earlier) and re.match("[.!?]|$", later)
    return match[0].lower() if ends or re.match(rf" (?:{_SMALL_WORDS})\b(?<! A)| A [A-Z]{{2}}", later) else None


def _numeral(match: re.Match[str]) -> str | None:
    written = match[0].upper()
    values = [_ROMAN_VALUES[letter] for letter in written]
    number = sum(-value if value < following else value for value, following in zip(values, [*values[1:], 0]))
    earlier, later, is_letter = before(match), after(match), len(written) == 1
    may_be_pronoun = written == "I" and not re.match(r"[.,;:!?)]|$| of\b| and II|['’]s", later)
    if written == "L":
        return None
    if counted := re.search(rf"(?i)\b({_COUNTED}|adventure) $", earlier):
        is_noun = counted[1].islower() or re.search(r"(?i)\b(?:the|this|that|civil|cold|great) \w+ $", earlier)
        return None if (may_be_pronoun and is_noun) or (is_letter and is_noun and written != "I") else cardinal(number)
    is_doubtful = may_be_pronoun or (is_letter and later.startswith(". ") and is_name(later[2:]))
    if number < 30 and (_CROWNED.search(earlier) or _RULER.search(earlier)) and not is_doubtful:
        return f"the {ordinal(number)}"
    is_heading = not earlier and (later in ("", ".") or (not is_letter and later.startswith(". ")))
    if is_heading or (earlier.endswith("(") and later.startswith(")") and match[0] == "iv"):
        return cardinal(number)
    if is_letter or written == "LIV":
        return None
    return spelled(written) if written in _ALSO_LETTERS else cardinal(number)


_LINKS = "|".join(f"[{short[0]}{short[0].upper()}]{re.escape(short[1:])}" for short in _LINKING)
_WORD = r"(?<![\w./\\@])(?<!\w-)"

FORMS = [
    Form(rf"{_WORD}(Dr|St)\b(\.?)(?![-'’])", _title_or_street),
    Form(rf"\b({'|'.join(_LEADING)})\b(\.?)", _leading),
    Form(rf"{_WORD}({_LINKS})\b\.?", lambda match: _LINKING[match[1].lower()]),
    Form(
        rf"{_WORD}(?!no\.)((?i:{'|'.join(_NUMBERED)}))\.(?= ?[0-9])(?! [0-9]+ of )",
        lambda match: _NUMBERED[match[1].lower()],
    ),
    Form(rf"{_WORD}({'|'.join(_TRAILING)})\b(?:\.(?!\w)|(?<!Co)(?![-'’/.]))", _trailing),
    Form(r"(?<=\w )v\.(?= [A-Z])", "versus"),
    Form(r"et al\.", lambda match: "et al" + full_stop(match)),
    Form(rf"{_WORD}w/o", "without"),
    Form(rf"{_WORD}w/(?= )", "with"),
    Form("and/or", "and or"),
    Form(rf"{_WORD}(?:Ph\.D|[A-Za-z](?:\.[A-Za-z]){{1,7}})\.(?!\w)", _initialism),
    Form(r"([A-Z]{2,}|PhD)s", lambda match: f"{match[1]}'s"),
    Form(r"(?<![\w.'’°-])[A-HJ-Z]\.(?= [A-Z])", lambda at: None if follows(at, "[0-9]+|degrees") else _initial(at)),
    Form(r"(?<![A-Za-z.'’])[Aa](?!\.\w)", _letter_a),
    Form(r"(?<![\w-])(?:IT|US)(?![\w'’-])", _shouted),
    Form(_ROMAN, _numeral),
    Form(r"(?<![\w.'’/\\-])(?:x{0,3}(?:ix|iv|v?i{2,3})|vi|xi)(?![\w'’/-]|\.\w)", _numeral),
    Form(r"[AP]M", lambda match: spelled(match[0]) if re.search(r"(?:[a-z]|[0-9]) $", before(match)) else None),
]
