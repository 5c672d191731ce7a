"""Money, measures, fractions, ranges, telephone numbers and signs."""

from __future__ import annotations

import re
import unicodedata

from svc.text.english.words import after, before, cardinal, full_stop, ordinal
from svc.text.numbers import spell_numbers

# Each currency's unit and its hundredth. A name with no bar takes an s.
_CURRENCIES = {
    **dict.fromkeys(("US$", "$", "USD"), ("dollar", "cent")),
    **dict.fromkeys(("A$", "AU$", "AUD"), ("Australian_dollar", "cent")),
    **dict.fromkeys(("C$", "CA$", "CAD"), ("Canadian_dollar", "cent")),
    **dict.fromkeys(("£", "GBP"), ("pound", "penny|pence")),
    **dict.fromkeys(("€", "EUR"), ("euro", "cent")),
    **dict.fromkeys(("¥", "JPY"), ("yen|yen", "")),
    **dict.fromkeys(("₹", "INR"), ("rupee", "paisa|paise")),
    "₩": ("won|won", ""),
    "NZ$": ("New_Zealand_dollar", "cent"),
    "HK$": ("Hong_Kong_dollar", "cent"),
}
_SCALES = {"k": "thousand", "m": "million", "mn": "million", "b": "billion", "bn": "billion", "tn": "trillion"}
_SCALES["t"] = "trillion"
_PREFIXES = {"n": "nano", "µ": "micro", "\u03bc": "micro", "m": "milli", "c": "centi", "k": "kilo"}
_PREFIXES.update({"K": "kilo", "M": "mega", "G": "giga", "T": "tera", "": ""})
# A symbol, its name, and the prefixes that it is written with.
_METRIC = """
m meter nµ\u03bcmck, g gram µ\u03bcmk, l liter m, L liter m, s second nµ\u03bcm, W watt mkMGT, Wh watt_hour kMGT, V
volt mk, Ah amp_hour m, Hz hertz|hertz kMG, J joule kM, Pa pascal kM, B byte kKMGT, bps
bit_per_second|bits_per_second kKMG, cal calorie k, Ω ohm kM
"""
_OTHERS = """
mph mile_per_hour|miles_per_hour, kph kilometer_per_hour|kilometers_per_hour, mpg mile_per_gallon|miles_per_gallon,
rpm revolution_per_minute|revolutions_per_minute, bpm beat_per_minute|beats_per_minute, BPM
beat_per_minute|beats_per_minute, fps frame_per_second|frames_per_second, ft foot|feet, yd yard, mi mile, lb pound,
lbs pound, oz ounce, gal gallon, qt quart, tsp teaspoon, tbsp tablespoon, h hour, hr hour, hrs hour, min minute,
mins minute, sec second, secs second, yr year, yrs year, mo month, wk week, dB decibel, mA milliamp, hp
horsepower|horsepower, ha hectare, px pixel, KW kilowatt, KHz kilohertz|kilohertz, °C
degree_Celsius|degrees_Celsius, °F degree_Fahrenheit|degrees_Fahrenheit, ° degree, ¢ cent, % percent|percent, ℃
degree_Celsius|degrees_Celsius, ℉ degree_Fahrenheit|degrees_Fahrenheit, Tbsp tablespoon, Tsp teaspoon, dL deciliter
"""
_UNITS = {
    prefix + symbol: "|".join(_PREFIXES[prefix] + form for form in name.split("|"))
    for symbol, name, prefixes in map(str.split, _METRIC.split(","))
    for prefix in ("", *prefixes)
    if prefix + symbol != "B"
}
_UNITS.update(map(str.split, _OTHERS.split(",")))  # type: ignore[arg-type]
_SIGNS = {"&": "and", "+": "plus", "=": "equals", "@": "at", "\u00d7": "times", "÷": "divided by", "±": "plus or minus"}
_SIGNS.update({"%": "percent", "≈": "about", "§": "section", "$": "dollars", "£": "pounds", "€": "euros"})

_START, _END = r"(?<![\w.])(?<![0-9][,/:])", r"(?![\w/]|[.,:][0-9])"
_NUMBER = r"(?:[0-9]{1,3}(?:,[0-9]{3}){1,5}|[0-9]{1,15})(?:\.[0-9]{1,15})?"
_UNIT = "|".join(map(re.escape, sorted(_UNITS, key=len, reverse=True)))
_CURRENCY = "|".join(map(re.escape, _CURRENCIES))
_SCALE = rf"(?P<scale>(?i: (?:thousand|[mb]illion|trillion)|{'|'.join(_SCALES)})\b)?"
_PER = rf"(?:/(?P<per>{_UNIT}|[a-z]{{3,}})(?P<per_power>[²³2]?)(?!\w))?"
_POWERS = {"": "", "²": "square ", "2": "square ", "³": "cubic ", "3": "cubic "}
_TELEPHONE = r"(?<![\w+-])(?:(\+?[0-9]{1,2})[ -])?(?:\(([0-9]{3})\) ?|([0-9]{3})[.-])?([0-9]{3})-([0-9]{4})(?![\w-])"
_RANGE = rf"{_START}({_NUMBER}%?)(?:-| ?\u2013 ?)(?=[$£€]?{_NUMBER}(?![0-9]*-[0-9]))"
_OF_UNIT = rf"(?:[ -]({_UNIT})\b(?:\.(?= [a-z(]))?)?"
_FRACTION = rf"{_START}(?:([0-9]{{1,6}})[ -])?([0-9]{{1,2}})/([0-9]{{1,2}})(?:rds?|ths?)?{_END}{_OF_UNIT}"
_FRACTION_SIGN = rf"(?:{_START}([0-9]{{1,6}}) ?)?([¼-¾⅐-⅞])(){_OF_UNIT}"
_PRICE = rf"(?<![A-Za-z])(?P<sign>{_CURRENCY}) ?(?P<number>{_NUMBER})(?P<until> to {_NUMBER}(?![0-9%]))?{_SCALE}{_PER}"
_PRICE_THEN_SIGN = rf"{_START}(?P<number>{_NUMBER})(?P<until>){_SCALE} ?(?P<sign>{_CURRENCY})(?!\w){_PER}"
_MEASURE = (
    rf"{_START}(?P<number>{_NUMBER})(?P<gap>[ -]?)(?P<square>sq\.? ?)?(?P<unit>{_UNIT})(?P<power>[²³23]?)"
    rf"(?![\w'\u2019]|\.[A-Za-z]){_PER}(?:\.(?= [a-z(]))?"
)
_MULTITUDES = "people|children|adults|users|viewers|views|followers|customers|voters|homes|jobs|copies|units|tonnes"
_SPACED_TELEPHONE = r"(?<![\w+])(?:\+[0-9]{1,3}|0[0-9]{2,4})(?: [0-9]{2,6}){2,4}\b"
_DIGIT_BY_DIGIT = r"(?:(?<=, [A-Z]{2} )[0-9]{5}|(?:(?<=[Cc]all )|(?<=[Cc]alled )|(?<=[Dd]ial ))(?:911|999))(?!,?\w)"
_VERSION = r"(?<![\w.])v?[0-9]{1,4}(?:\.[0-9]{1,4}){2,4}\b"


def spell_amounts(text: str) -> str:
    text = re.sub(r"(?<![\w.,)\]])\.(?=[0-9])", "0.", text)
    text = re.sub(r"(?<=[0-9]) ?[°º] ?(?=[CF]\b)", "°", text)
    text = re.sub(r"(?<![\w$£€])(100|1,?000)s\b", lambda found: "hundreds" if found[1] == "100" else "thousands", text)
    text = re.sub(r"(?<![^\s(])[-\u2212\u2013](?=[$£€]?[0-9])", "minus ", text)
    for sign, words in (("#", "number"), ("~", "about"), ("<", "less than"), (">", "more than")):
        text = re.sub(rf"(?<![-=]){sign} ?(?=[$£€]?[0-9])", f" {words} ", text)
    text = re.sub(f"{_SPACED_TELEPHONE}|{_DIGIT_BY_DIGIT}", _digits, re.sub(_TELEPHONE, _telephone, text))
    text = re.sub(_RANGE, _range, text)
    text = re.sub(r"(?<![\w.])([$£€])([0-9]{1,3}(?:\.[0-9]+)?) to \1(?=[0-9.]+ [mb]illion)", r"\1\2 to ", text)
    text = re.sub(_FRACTION_SIGN, _fraction, re.sub(_FRACTION, _fraction, text))
    text = re.sub(_PRICE_THEN_SIGN, _money, re.sub(_PRICE, _money, text))
    text = re.sub(rf"{_START}([0-9])['\u2019\u2032] ?([0-9]{{1,2}})[\"\u201d\u2033]", r"\1 foot \2", text)
    text = re.sub(r"(?<=[0-9]-)in\.(?= [a-z(])", "inch", text)
    text = re.sub(rf"(?<=[0-9])m(?= (?:{_MULTITUDES})\b)", " million", text)
    text = re.sub(r"(?<=[0-9])(?<!\b0) ?x ?(?=[0-9])", " by ", text)
    text = re.sub(_MEASURE, _measure, text)
    text = re.sub(r"(?<=[0-9])x\b", " times", text)
    text = re.sub(rf"{_START}([0-9]{{1,3}}):([0-9]{{1,3}}){_END}", r"\1 to \2", text)
    text = re.sub(_VERSION, lambda found: found[0].replace(".", " point "), text)
    return re.sub(f" ?([{''.join(_SIGNS)}]) ?", lambda found: f" {_SIGNS[found[1]]} ", text)


def _named(forms: str, count: str) -> str:
    one, _, several = forms.replace("_", " ").partition("|")
    return one if count == "1" else several or f"{one}s"


def _describes(match: re.Match[str]) -> bool:
    """As in "a $40 ticket", which takes no plural."""
    return bool(re.search(r"(?i)\ban? $", before(match)) and re.match(" [A-Za-z]", after(match)))


def _per(match: re.Match[str]) -> str:
    if not match["per"]:
        return ""
    unit, power = _named(_UNITS.get(match["per"], match["per"]), "1"), _POWERS[match["per_power"]]
    return f" per {unit} squared" if power and unit == "second" else f" per {power}{unit}"


def _money(match: re.Match[str]) -> str:
    (unit, hundredth), number = _CURRENCIES[match["sign"]], match["number"]
    scale = (match["scale"] or "").strip().lower()
    whole, _, part = number.partition(".")
    if scale or match["until"] or not hundredth or len(part) not in (0, 2):
        amount = f"{number}{match['until'] or ''} {_SCALES.get(scale, scale)}".strip()
        parts = [(amount, unit)]
    else:
        parts = [(whole, unit)] * (whole != "0" or not int(part or 0)) + [(part.lstrip("0"), hundredth)]
    describes = not part and _describes(match)
    spoken = (f"{amount} {_named(name, '1' if describes else amount)}" for amount, name in parts if amount)
    return spell_numbers(" and ".join(spoken), "en") + _per(match)


def _measure(match: re.Match[str]) -> str:
    number, unit = match["number"], match["unit"]
    if unit == "s" and not match["gap"] and re.fullmatch("(1[0-9]|20)?[0-9]0", number):  # a decade
        return match[0]
    describes = match["gap"] == "-" or _describes(match)
    power = _POWERS["2" if match["square"] else match["power"]]
    name = _named(_UNITS[unit], "1" if describes else number)
    return f"{spell_numbers(number, 'en')} {power}{name}{_per(match)}{full_stop(match)}"


def _range(match: re.Match[str]) -> str:
    return f"{match[1]} to " if not before(match).endswith("-") else match[0]


def _fraction(match: re.Match[str]) -> str:
    whole, top, bottom, unit = match.groups()
    if not bottom:
        top, bottom = unicodedata.normalize("NFKC", top).split("\u2044")
    is_score = re.search(r"(?i)\b(?:rat(?:ed|ing)|scored?|g[ai]ve it)(?::| of| an?)? $", before(match))
    if "/" in match[0] and (is_score or after(match).startswith(" stars")):
        return match[0].replace("/", " out of ")
    if not 0 < int(top) < int(bottom) or (int(bottom) > 10 and int(bottom) not in (12, 16, 32, 64)):
        joint = " out of " if int(bottom) in (5, 10) and int(top) <= int(bottom) else " "  # 24/7, 9/11 and 50/50
        return match[0].replace("/", joint)
    parts = {"2": "half", "4": "quarter"}.get(bottom, ordinal(bottom)) + "s" * (top != "1")
    spoken = f"{cardinal(whole)} and {'a' if top == '1' else cardinal(top)}" if whole else cardinal(top)
    spoken = f"{spoken} {parts}".replace(" a eighth", " an eighth")
    if spoken == "one half" and re.match(" an? ", after(match)):
        return "half"
    return spoken + (f" {_named(_UNITS[unit], '' if whole else '1')}" if unit else "")


def _digits(match: re.Match[str]) -> str:
    groups = (" ".join(map(cardinal, group)) for group in re.findall("[0-9]+", match[0]))
    return "plus " * match[0].startswith("+") + ", ".join(groups)


def _telephone(match: re.Match[str]) -> str:
    if not (match[2] or match[3]) and (match[1] or match[5].endswith("00")):  # a range, as 500-1000
        return match[0]
    return _digits(match)
