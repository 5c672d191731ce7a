"""Signs. Each is said by its name, unless what is beside it leaves it one meaning."""

from __future__ import annotations

import re
import unicodedata

from svc.text.documents.blocks import LITERAL
from svc.text.english.dates import is_ratio
from svc.text.english.forms import Form, after, before, follows, precedes
from svc.text.english.words import digits, number, spelled

_NAMES = {
    **dict.fromkeys(("<=", "≤", "⩽"), "is less than or equal to"),
    **dict.fromkeys((">=", "≥", "⩾"), "is greater than or equal to"),
    **dict.fromkeys(("!=", "≠"), "is not equal to"),
    **dict.fromkeys(("+/-", "±"), "plus or minus"),
    **dict.fromkeys(("-->", "->", "=>", "→", "⇒"), "arrow"),
    **dict.fromkeys(("<--", "<-", "←"), "left arrow"),
    **{"&": "and", "+": "plus", "=": "equals", "@": "at", "×": "times", "÷": "divided by", "%": "percent"},
    **{"<": "less than", ">": "greater than", "≈": "about", "§": "section", "¶": "paragraph", "°": "degrees"},
    **{"$": "dollar", "£": "pounds", "€": "euros", "¢": "cents", "‰": "per thousand", "√": "square root of"},
    **{"*": "star", "/": "slash", "⁄": "slash", "\\": "backslash", "^": "caret", "~": "tilde", "|": "bar"},
    **{"#": "hash", "_": "underscore", "©": "copyright", "®": "registered", "™": "trademark", "№": "number"},
    **{"♯": "sharp", "♭": "flat", "♮": "natural", "′": "prime", "″": "double prime", "∑": "sum", "∏": "product"},
    **{"⌘": "command", "⌥": "option", "⇧": "shift"},
    **dict.fromkeys("✓✔☑", "check mark"),
    **dict.fromkeys("✗✘☒", "cross mark"),
    **{"℃": "degrees Celsius", "℉": "degrees Fahrenheit", "∈": "in", "·": "dot", "†": "dagger"},
}
_MARKS = {".": "dot", "-": "dash", '"': "quote", "'": "quote"}  # the others go by their Unicode names
_AMOUNT = r"(?= ?[$£€]?\.?[0-9])"
_LENGTHS = "long|wide|tall|high|deep|thick|apart"
_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_COUNTED_OF = "page|slide|step|part|question|chapter|episode|day|week|item|image|photo|track|round|lap|epoch"


def _slash(match: re.Match[str]) -> str | None:
    earlier = re.sub("[0-9.]+$", "", before(match))
    if re.search(r"(?i)\b(?:rat(?:ed|ing)|scored?|g[ai]ve it)(?::| of| an?)? $", earlier) or re.match(
        "[0-9]+ stars", after(match)
    ):
        return "out of"
    pair = (
        re.search(rf"(?i)\b(?:{_COUNTED_OF}) ([0-9]{{1,4}})$", before(match)),
        re.match(r"[0-9]{1,4}\b(?!/)", after(match)),
    )
    return "of" if pair[0] and pair[1] and int(pair[0][1]) + 1 < int(pair[1][0]) else None  # 2/3 may be both pages


def _colon(match: re.Match[str]) -> str:
    is_screen = re.search(r"\b16:9\b", match.string[max(0, match.start() - 3) : match.end() + 2])
    return "to" if is_screen or is_ratio(match) else "colon"


def _comma(match: re.Match[str]) -> str:
    """Say the comma of "3,5", which may be a decimal mark. In a list it is a pause."""
    return "," if re.search("[0-9],[0-9]+$", before(match)) or re.match("[0-9]+,[0-9]", after(match)) else "comma"


def _by(match: re.Match[str]) -> str | None:
    if not re.search(r"(?:[0-9¼-¾][\"”]?|[0-9] ?[cm]?m|[0-9]-inch) ?$", before(match)) or re.search(
        r"\b0$|[A-Za-wyz][0-9]+$", before(match)
    ):
        return None
    if before(match).endswith(" ") and not after(match).startswith(" "):  # a telephone's extension, or a count
        return None
    is_tight = not before(match).endswith(" ") and not after(match).startswith(" ")
    if re.match(r" ?[0-9./ ]+-?(?:[cm]?m\b|in\b|inch|ft\b|feet|foot|[\"”]|px|pixels|x ?[0-9])", after(match)):
        return "by"
    return "by" if is_tight and not re.match(r"[0-9.]+(?: ?=|[a-zA-Z])", after(match)) else "times"


def _power(match: re.Match[str]) -> str:
    """After a word or a year, raised digits are more likely a footnote's."""
    written = unicodedata.normalize("NFKC", match[0])
    minus, value = "minus " * written.startswith("−"), number(written.lstrip("−"))
    if not re.search(r"(?:(?<![0-9])[0-9]{1,3}|(?<![A-Za-z])(?:[A-Za-z]|[ck]m|mm|mc|ft)|\))$", before(match)):
        return f"superscript {minus}{value}"
    return {"2": "squared", "3": "cubed"}.get(written, f"to the power of {minus}{value}")


def _inches(match: re.Match[str]) -> str | None:
    """Tell the mark for inches from one that closes a quotation."""
    earlier = match.string[max(0, match.start() - 1000) : match.start()]
    quotes = re.findall(r"(?<![0-9¼-¾])\"|[“”]", earlier)
    is_open = quotes and (quotes[-1] == "“" or quotes.count('"') % 2)
    if is_open or re.search(r"[0-9]{4}$|[°′'] ?[0-9.]+$", earlier):
        return None
    return "inch" if re.match(" ?[A-Za-z]", after(match)) and not precedes(match, f"{_LENGTHS}|of|in") else "inches"


def _prime(match: re.Match[str]) -> str | None:
    """Read the marks of 12° 5' 30" and of 6' tall. One that may close a quotation is left alone."""
    is_single, earlier = match[0] in "'’′", before(match)
    if re.search(r"(?:°|deg\.?|degrees) ?[0-9.]+(?:['’′] ?[0-9.]+)?$", earlier):
        return ("minute" if is_single else "second") + "s" * (not re.search(r"(?<![0-9.])1$", earlier))
    if not is_single or re.search(r"(?<!\w)['‘]", match.string[max(0, match.start() - 1000) : match.start()]):
        return None
    return "feet" if precedes(match, f"{_LENGTHS}|x|by") else "prime"


def _bar(match: re.Match[str]) -> str | None:
    return "," if re.search(r"\w $", before(match)) and re.match(" [A-Z]", after(match)) else None


def _named(match: re.Match[str]) -> str | None:
    if match[0] in _NAMES:
        return _NAMES[match[0]]
    category, name = unicodedata.category(match[0]), unicodedata.name(match[0], "")
    if category in ("Nd", "No") and (value := unicodedata.digit(match[0], None)) is not None:
        return digits(str(value))
    return name.lower().replace(" sign", "") if category in ("Sm", "Sc", "No", "Nl") else None


FORMS = [
    Form(f"{LITERAL}(.)", lambda match: _MARKS.get(match[1]) or unicodedata.name(match[1], "").lower()),
    Form(r"(?<!\.)\.\.(?=[/\\])", "dot dot"),
    Form(r"(?<=[0-9])/(?=[0-9])", _slash),
    Form(r"(?<=[0-9]):(?=[0-9])", _colon),
    Form(r"(?<=[0-9]),(?=[0-9])", _comma),
    Form(r"(?<=[0-9])\.(?=[a-z0-9]|[A-Z]\b)|(?<=\S)\.(?=[0-9])|(?<![^\s/\\*(\"“])\.(?=[a-z/\\]|[A-Z]{2})", "dot"),
    Form(r"(?<=[a-z]):(?=//)|(?<=[0-9]):(?=[:a-z])|(?<=[0-9]:):", "colon"),
    Form(r"(?<=\+ )\.", "dot"),
    Form(r"[xX](?= ?\.?[0-9])", _by),
    Form(r"(?<=[0-9)])\*\*(?=[0-9(])|(?<=[\w)])\^(?=[-0-9(]|[a-z]\b)", "to the power of"),
    Form(r"(?:(?<=[0-9)])|(?<=[0-9)] )|(?<=\b[b-z] )|(?<=\b[b-z]))[*·](?= ?(?:[0-9(]|[b-z]\b))", "times"),
    Form(r"(?<=[.!?,])\*+(?!\S)|\*{2,}(?=\w)(?<!\w\*\*)(?<!\*\*\*)|`+", ""),  # a footnote, or emphasis left open
    Form("_{3,}", "blank"),
    Form(r"(?<![\w/])_(?=[A-Za-z]+[ ,.])|(?<=[\w.,!?])_(?![\w*])", ""),  # italics that span paragraphs
    Form(r"(?<![^\s(=])<(?=[A-Za-z][^<>]{0,60}(?<=[\w/])>)", "("),
    Form(r"(?<=[\w/])>(?![\w=])", lambda at: ")" if re.search(r"(?<![^\s(=])<[A-Za-z][^<>]*$", before(at)) else None),
    Form(r"(?<=\b[A-G])#(?!\w{2})", "sharp"),
    Form(r"(?<![\w&])#(?=[0-9]+\b)", lambda match: None if follows(match, "colou?r") else "number"),
    Form(rf"(?<![\w~])(?<![0-9] )~{_AMOUNT}", "about"),
    Form(rf"(?<![-=>])>(?!=){_AMOUNT}", "more than"),
    Form(rf"⁻?[{_RAISED}]+", _power),
    Form(r"(?<=[0-9])(?:['’′](?![a-z])|[\"”″])", _prime),
    Form(r"(?<=[0-9¼-¾])[\"”″]", _inches),
    Form(r"(?<=[\w/])\?(?=[a-z0-9])|(?<= )\?(?= [a-z])|(?<=[\"“])\?(?=[\"”])", "question mark"),
    Form(r"(?<=[0-9])([A-Z])x(?= ?[0-9])", lambda match: f"{spelled(match[1])} times"),
    Form(r"\|", _bar),
    Form(r"(?<= )[·•](?= )", ","),
    Form(rf"{'|'.join(re.escape(each) for each in _NAMES if len(each) > 1)}(?![0-9])|[^\sA-Za-z]", _named),
]
