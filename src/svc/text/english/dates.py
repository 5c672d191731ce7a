"""Dates, years and times of day."""

from __future__ import annotations

import re

from svc.text.english.words import after, before, cardinal, full_stop, ordinal, two_digits, year

_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_WEEKDAY = "Mon|Tues?|Wed|Thu|Thurs?|Fri|Sat|Sun"
_SURELY_SHORT = "Mon|Tues?|Wed|Thu|Thurs?|Fri|Sat|Feb|Apr|Aug|Sept?|Oct|Nov|Dec"
_MONTH = rf"(?P<month>(?:{'|'.join(_MONTHS)})\b|(?:Sept|{'|'.join(name[:3] for name in _MONTHS)})\b\.?)"
_ALONE, _ENDED = r"(?<![\w/$£€-])(?<!\d[.,:])", r"(?![\w/%]|[.,:]\d)"
_DAY = r"(?:3[01]|[12][0-9]|0?[1-9])"
_YEAR = r"(?:1[0-9]|20)[0-9]{2}"
_TO = r"\s?[-\u2013]\s?"
_HALF_OF_DAY = r" ?(?P<half>[ap])(?:\. ?m\b\.?|m\b)"
_YEAR_CUE = re.compile(
    r"(?i)\b(?:in|since|until|till|year|circa|before|after|during|early|late|mid|the|its|their|by|from|as of)[ -]$"
)
_DATE_CUE = re.compile(rf"(?i)\b(?:on|due|until|since|{'|'.join(_DAYS)}),? $")
_COUNTED = re.compile(r" (?!(?:was|is|has|as|his|its|this|does|marks|us)\b)(?:[a-z]+s|people|(?:wo)?men|children)\b")


def spell_dates(text: str, day_first: bool) -> str:
    def numeric(match: re.Match[str]) -> str:
        first, mark, second, last = match.groups()
        if len(first) == 4:
            first, second, last = (last, second, first) if day_first else (second, last, first)
        by_day = int(first) > 12 or ((day_first or mark == ".") and int(second) <= 12)
        day, month = map(int, (first, second) if by_day else (second, first))
        if not (1 <= month <= 12 and 1 <= day <= 31 and len(last) in ((2, 4) if mark == "/" else (4,))):
            return match[0]
        return _date(match, _MONTHS[month - 1], str(day), last, by_day)

    def yearless(match: re.Match[str]) -> str:
        by_day = int(match[1]) > 12 or (day_first and int(match[2]) <= 12)
        day, month = match.groups() if by_day else match.groups()[::-1]
        is_date = _DATE_CUE.search(before(match)) and int(month) <= 12 and match[0] not in ("9/11", "24/7")
        if not is_date or _COUNTED.match(after(match)):
            return match[0]
        return _date(match, _MONTHS[int(month) - 1], day, None, by_day)

    def named(match: re.Match[str]) -> str:
        month = _in_full(match["month"][:3])
        by_day = match[0][0].isdigit()
        return _date(match, month, match["day"], match["year"], by_day, match["until"]) + full_stop(match)

    def month_and_year(match: re.Match[str]) -> str:
        return f"{_in_full(match[0][:3])} {year(match['year'])}"

    text = re.sub(r"(?<=-[0-9]{2})T([0-9]{2}:[0-9:]{2,5})(Z?)", lambda at: f" at {at[1]}{' UTC' * len(at[2])}", text)
    text = re.sub(rf"{_ALONE}({_DAY})/({_DAY}){_ENDED}(?!-| (?:of|an?|cups?|inch|acres?|miles?)\b)", yearless, text)
    text = re.sub(rf"{_ALONE}({_YEAR}|[0-9]{{1,2}})([-/.])([0-9]{{1,2}})\2({_YEAR}|[0-9]{{2}}){_ENDED}", numeric, text)
    day = rf"(?P<day>{_DAY})(?:st|nd|rd|th)?(?:{_TO}(?P<until>{_DAY})(?:st|nd|rd|th)?)?"
    of_year = rf"(?:,? (?P<year>{_YEAR}){_ENDED})?"
    text = re.sub(rf"\b{_MONTH} {day}{_ENDED}{of_year}", named, text)
    text = re.sub(rf"{_ALONE}{day} (?:of )?{_MONTH}{of_year}", named, text)
    text = re.sub(rf"\b{_MONTH} (?P<year>{_YEAR}){_ENDED}", month_and_year, text)
    text = re.sub(rf"\b({_WEEKDAY})\.?{_TO}({_WEEKDAY})\b", lambda at: f"{_in_full(at[1])} to {_in_full(at[2])}", text)
    weekday = rf"\b({_WEEKDAY})\.?(?=,? (?:the [a-z-]+(?: [a-z]+)? of )?(?:{'|'.join(_MONTHS)}))"
    text = re.sub(weekday, lambda match: _in_full(match[1]), text)
    return re.sub(rf"\b({_SURELY_SHORT})\.(?=,? [a-z0-9])", lambda match: _in_full(match[1]), text)


def _in_full(short: str) -> str:
    return next(name for name in (*_DAYS, *_MONTHS) if name.startswith(short))


def _date(match: re.Match[str], month: str, day: str, its_year: str | None, by_day: bool, until: str = "") -> str:
    days = ordinal(day) + (f" to {ordinal(until)}" if until else "")
    article = "" if before(match).lower().endswith("the ") else "the "
    spoken = f"{article}{days} of {month}" if by_day else f"{month} {days}"
    return spoken if not its_year else f"{spoken}, {year(its_year) if len(its_year) == 4 else two_digits(its_year)}"


def spell_times(text: str) -> str:
    def clock(match: re.Match[str]) -> str:
        hour, minute, second = (int(part or 0) for part in match.group("hour", "minute", "second"))
        whole = "" if match["half"] else " o'clock" if 1 <= hour <= 12 else " hundred"
        spoken = cardinal(hour) + (f" {two_digits(minute)}" if minute else whole)
        if not (hour or minute or match["half"]):
            spoken = "midnight"
        spoken += f" and {cardinal(second)} second{'s' * (second != 1)}" if second else ""
        return spoken + (f" {match['half'].upper()}.M{full_stop(match, True)}" if match["half"] else "")

    time = r"[0-9]{1,2}(?::[0-5][0-9])?"
    text = re.sub(rf"(?i)(:[0-5][0-9]|[0-9] ?[ap]m|[ap]\.m\.){_TO}(?={time}\b|{time}[ap]m)", r"\1 to ", text)
    text = re.sub(rf"(?i){_ALONE}([0-9]{{1,2}}){_TO}(?={time} ?[ap]\.?m\b)", r"\1 to ", text)
    hour, seconds = rf"{_ALONE}(?P<hour>2[0-4]|[01]?[0-9])", r"(?::(?P<second>[0-5][0-9]))?"
    text = re.sub(rf"(?i){hour}(?:[:.](?P<minute>[0-5][0-9]){seconds})?{_HALF_OF_DAY}", clock, text)
    text = re.sub(rf"{hour}:(?P<minute>[0-5][0-9]){seconds}(?P<half>){_ENDED}", clock, text)
    spelled = r"\b(one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|[a-z]+teen|[a-z]+ty) ([AP])M\b"
    return re.sub(spelled, r"\1 \2.M", text)


def spell_years(text: str) -> str:
    """Read four digits as a year, unless they count something. Amounts with units must be spelled out first."""

    def decade(match: re.Match[str]) -> str:
        spoken = year(match[1]) if len(match[1]) == 4 else cardinal(match[1])
        return re.sub("y$", "ie", spoken) + "s"

    def span(match: re.Match[str]) -> str:
        return f"{year(match[1])} to {year(match[2]) if len(match[2]) == 4 else two_digits(match[2])}"

    def alone(match: re.Match[str]) -> str:
        counts = int(match[0]) < 1100 or (_COUNTED.match(after(match)) and not match[0].endswith("00"))
        return year(match[0]) if _YEAR_CUE.search(before(match)) or not counts else match[0]

    text = re.sub(r"(?<![\w.,])['\u2019]?((?:1[0-9]|20)[0-9]0|[1-9]0)['\u2019]?s\b", decade, text)
    text = re.sub(r"(?i)\b(mid|pre|post|early|late)-(?=[0-9])", r"\1 ", text)
    text = re.sub(rf"{_ALONE}({_YEAR})(?:{_TO}| to |/)({_YEAR}|[0-9]{{2}}){_ENDED}", span, text)
    return re.sub(rf"{_ALONE}{_YEAR}{_ENDED}", alone, text)
