"""Dates, years and times of day."""

from __future__ import annotations

import re
from functools import lru_cache, partial

from svc.text.english.forms import Form, after, before, follows, precedes
from svc.text.english.words import LABELS, MONTHS, TIME_ZONES, YEAR, cardinal, full_stop, ordinal, two_digits, year

_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_WEEKDAY = "Mon|Tues?|Wed|Thu|Thurs?|Fri|Sat|Sun"
_SURELY_SHORT = "Mon|Tues?|Thu|Thurs?|Fri|Feb|Apr|Aug|Sept?|Oct|Nov|Dec"
_ANY_MONTH = rf"(?:(?:{'|'.join(MONTHS)})\b|(?:Sept|{'|'.join(name[:3] for name in MONTHS)})\b\.?)"
_MONTH = rf"(?P<month>{_ANY_MONTH})"
_ALONE, _ENDED = r"(?<![\w$£€/])(?<![0-9][-.,:])", r"(?![\w%°]|[.,:/][0-9])"
_DAY = r"(?:3[01]|[12][0-9]|0?[1-9])"
_TH = "(?:st|nd|rd|th)"
_DAY_OR_DAYS = rf"(?P<day>{_DAY})(?P<th>{_TH})?(?:[-–](?P<until>{_DAY}){_TH}?)?"
_OF_YEAR = rf"(?:,? (?P<year>{YEAR}){_ENDED})?"
_HALF_OF_DAY = r" ?(?P<half>[apAP])(?:\. ?[mM]\b\.?|[mM]\b)"
_MINUTE = "(?P<minute>[0-5][0-9])"

_YEAR_CUES = "in|since|until|till|year|circa|before|after|during|early|late|mid|the|its|their|by|from|as of"
_DATE_CUES = rf"on|due|dated?|until|since|by|from|born|died|{'|'.join(_DAYS)}|(?:{_WEEKDAY})\.?"
_AGE_CUES = r"the|my|your|his|her|our|their|(?:early|late|mid|high|low|upper)-?|(?:[0-9]+0'?s|teens)(?: and| or| to|-)?"
_DURATIONS = "clip|countdown|delay|interval|limit|mark|pause|rest|timeout|timer|video|wait|window"
_COUNTED = re.compile(r" (?!(?:was|is|has|as|his|its|this|does|marks|us)\b)(?:[a-z]+s|people|(?:wo)?men|children)\b")
_RATIOS = "ratio|scale|odds|aspect|dilution"


def _numeric(match: re.Match[str], day_first: bool | None) -> str | None:
    first, mark, second, last = match.group("first", "mark", "second", "last")
    if follows(match, LABELS) or (mark == "." and not follows(match, _DATE_CUES)):
        return None
    if len(first) == 4:  # the one order in which nobody says a date
        if len(last) != 2 or int(second) > 12:
            return None
        first, second, last = (last, second, first) if day_first else (second, last, first)
        by_day = bool(day_first)
    elif len(last) == 4 or (mark == "/" and (follows(match, _DATE_CUES) or "0" in (first[0], second[0]))):
        if day_first is None and mark != "." and max(int(first), int(second)) <= 12 and int(first) != int(second):
            return None
        by_day = int(first) > 12 or (bool(day_first or mark == ".") and int(second) <= 12)
    else:
        return None
    day, month = map(int, (first, second) if by_day else (second, first))
    return _date(match, MONTHS[month - 1], str(day), last, by_day) if 1 <= month <= 12 and 1 <= day <= 31 else None


def _named(match: re.Match[str]) -> str | None:
    """Read a number beside a month as its day, unless it may count something, as in "In March 20 people died"."""
    by_day = match[0][0].isdigit()
    cues = "on" if _COUNTED.match(after(match)) else _DATE_CUES
    is_cued = match["th"] or match["year"] or follows(match, cues)
    may_count = follows(match, "in") or re.match(" ?[-–]| (?!at |and |to |in |or )[a-z]", after(match))
    if not is_cued and (may_count or (by_day and match["month"] in ("May", "March") and after(match)[:1] == " ")):
        return None
    if by_day and not match["th"] and follows(match, LABELS):
        return None
    spoken = _date(match, _in_full(match["month"][:3]), match["day"], match["year"], by_day, match["until"])
    return spoken + full_stop(match)


def _in_full(short: str) -> str:
    return next(name for name in (*_DAYS, *MONTHS) if name.startswith(short))


def _date(match: re.Match[str], month: str, day: str, its_year: str | None, by_day: bool, until: str = "") -> str:
    days = ordinal(day) + (f" to {ordinal(until)}" if until else "")
    spoken = f"{'' if follows(match, 'the') else 'the '}{days} of {month}" if by_day else f"{month} {days}"
    return spoken if not its_year else f"{spoken}, {year(its_year) if len(its_year) == 4 else two_digits(its_year)}"


def _clock(match: re.Match[str]) -> str | None:
    """Say a time. A duration and a verse of the Bible are said in the same way."""
    hour, minute, half = int(match["hour"]), int(match["minute"] or 0), match["half"]
    if not half and is_ratio(match):
        return None
    is_duration = not hour or precedes(match, "long|left|remaining|min(?:ute)?s?|hours?|hrs?")
    whole = "" if half else ", zero zero" if is_duration else " o'clock" if hour <= 12 else " hundred"
    spoken = cardinal(hour) + (f" {two_digits(minute)}" if minute else whole)
    return spoken + (f" {half.upper()}.M{full_stop(match, True)}" if half else "")


def _without_colon(match: re.Match[str]) -> str:
    hour, minute = match[1], int(match[2])
    return f"{two_digits(hour) if int(hour) else 'zero zero'} {two_digits(minute) if minute else 'hundred'}"


def _with_seconds(match: re.Match[str]) -> str:
    """Name no units, since these may be a time of day or a duration."""
    first, *others = match[0].split(":")
    return ", ".join([cardinal(first), *(two_digits(each) if int(each) else "zero zero" for each in others)])


def is_ratio(match: re.Match[str]) -> bool:
    """Tell whether a word beside the numbers says that they are one. The match may be their colon alone."""
    earlier, later = before(match).rstrip("0123456789."), after(match).lstrip("0123456789.")
    return bool(re.search(rf"(?i)\b(?:{_RATIOS})(?: of| is|:)? $", earlier) or re.match(f"(?i) (?:{_RATIOS})", later))


def _decade(match: re.Match[str]) -> str | None:
    """Read "the 30s" and "1990s". Without a sign of that, "30s" may be seconds."""
    written = match["decade"]
    is_cued = match[0] != f"{written}s" or follows(match, _AGE_CUES)
    if precedes(match, _DURATIONS) or not (is_cued or re.fullmatch("(?:1[89]|20)[1-9]0", written)):
        return None
    return re.sub("y$", "ie", year(written) if len(written) == 4 else cardinal(written)) + "s"


def _year(match: re.Match[str]) -> str | None:
    """Read four digits in pairs, unless they count something. Either way they are the same number."""
    counts = int(match[0]) < 1100 or (_COUNTED.match(after(match)) and not match[0].endswith("00"))
    counts = counts or bool(re.search("[=<>] ?$", before(match)))
    return year(match[0]) if not counts or follows(match, f"(?:{_YEAR_CUES})-?") else None


@lru_cache(maxsize=None)
def forms(day_first: bool | None) -> list[Form]:
    numeric = rf"(?P<first>{YEAR}|[0-9]{{1,2}})(?P<mark>[-/.])(?P<second>[0-9]{{1,2}})(?P=mark)"
    numeric = rf"{_ALONE}{numeric}(?P<last>{YEAR}|[0-9]{{2}})(?:(?=T[0-9])|{_ENDED}(?!-[0-9]))"
    return [
        Form(numeric, partial(_numeric, day_first=day_first)),
        Form(r"(?<=-[0-9]{2})T(?=[0-9]{2}:)", "at"),
        Form(
            rf"(?<![\w$£€.,])([01][0-9]|2[0-3])([0-5][0-9])(?=(?: ?[-–] ?[0-9]{{4}})? ?(?:{TIME_ZONES})\b)",
            _without_colon,
        ),
        Form(rf"{_MONTH} {_DAY_OR_DAYS}{_ENDED}(?! ?[ap]\.?m\b){_OF_YEAR}", _named),
        Form(rf"{_ALONE}{_DAY_OR_DAYS} (?:of )?{_MONTH}(?! {_DAY}\b){_OF_YEAR}", _named),
        Form(rf"{_ANY_MONTH}(?= {YEAR}{_ENDED})", lambda match: _in_full(match[0][:3])),
        Form(rf"({_WEEKDAY})\.? ?[-–] ?({_WEEKDAY})\b", lambda match: f"{_in_full(match[1])} to {_in_full(match[2])}"),
        Form(rf"({_WEEKDAY})\.?(?=,? (?:{_DAY}{_TH}? )?{_ANY_MONTH})", lambda match: _in_full(match[1])),
        Form(rf"({_SURELY_SHORT})(?:\.(?=,? [a-z0-9])|(?= [0-9])|(?<=[0-9] ...))", lambda match: _in_full(match[1])),
        Form(r"(?<![0-9][.,:])[0-9]{1,2}(?::[0-5][0-9]){2}(?!:[0-9])", _with_seconds),
        Form(rf"(?:{_ALONE}|(?<=[0-9][-–]))(?P<hour>1[0-2]|0?[1-9])(?:[:.]{_MINUTE})?{_HALF_OF_DAY}", _clock),
        Form(rf"(?<![$£€])(?<![0-9][.,:])(?P<hour>2[0-4]|[01]?[0-9]):{_MINUTE}(?P<half>)(?![.,:][0-9])", _clock),
        Form(r"['’]?(?<![\w.,])(?P<decade>(?:1[1-9]|20)[0-9]0|[1-9]0)['’]?s", _decade),
    ]


YEARS = [Form(rf"(?<![\w$£€])(?<![0-9][.,:]){YEAR}(?![\w%]|[.,:][0-9])", _year)]
