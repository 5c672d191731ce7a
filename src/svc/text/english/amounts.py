"""Money, measures, fractions and plain numbers."""

from __future__ import annotations

import math
import re
import unicodedata

from svc.text.english.forms import Form, after, before, follows, precedes
from svc.text.english.units import CURRENCIES, SCALES, UNITS, named
from svc.text.english.words import LABELS, NUMBER, cardinal, full_stop, name_follows, number, number_parts, ordinal

_UNIT = "|".join(map(re.escape, sorted(UNITS, key=len, reverse=True)))
_CURRENCY = "|".join(map(re.escape, CURRENCIES))
_SCALE = rf"(?P<scale>(?i:[ -](?:thousand|[mb]illion|trillion|lakh|crore)|{'|'.join(SCALES)}| [bt]n)\b)?"
_RATES = "second|minute|hour|day|night|week|month|year|person|head|user|share|barrel|gallon|pound|ton|tonne|kilo|unit"
_PER = rf"(?:/(?P<per>{_UNIT}|{_RATES})(?P<per_power>[²³2]?)(?!\w))?"
_POWERS = {"": "", "²": "square ", "2": "square ", "³": "cubic ", "3": "cubic "}
_PRICE = rf"(?P<number>[0-9]+,[0-9]{{1,2}}(?![0-9]|,[0-9])|{NUMBER})(?!\.[0-9])"
_UNTIL = rf"(?:[-–](?P=sign)?(?P<until>{NUMBER})(?![-–/%:]|\.[0-9]))?"
_OF_UNIT = (
    rf"(?P<gap>[ -]?)(?P<square>sq\.? ?)?(?P<unit>{_UNIT})(?P<power>[²³]|(?<=m)[23])?(?![\w'’&]|\.[A-Za-z]){_PER}"
    r"(?:\.(?![\w.]))?"
)
_FRACTION = r"(?<![0-9][/.,])(?:(?P<whole>[1-9][0-9]{0,2})(?P<join> ?|-))??"
_FRACTION += r"(?:(?<![0-9])(?P<top>[1-9][0-9]?)[/⁄](?P<bottom>[1-9][0-9]?)(?P<th>rds?|ths?)?|(?P<sign>[¼-¾⅐-⅞]))"
_FRACTION += r"(?![0-9]|[/.,][0-9])"

_USUAL_BOTTOMS = (2, 3, 4, 8, 16, 32, 64)
_SHARES = r"of|an?|cups?|c\.|teaspoons?|tablespoons?|inch(?:es)?|in\.|pounds?|ounces?|miles?|acres?|pints?|full"
_DATE_CUES = r"on|due|until|since|dated?|(?:mon|tues|wednes|thurs|fri|satur|sun)day"
_MULTITUDES = (
    "adults|albums|barrels|children|copies|customers|dollars?|downloads|euros?|fans|followers|homes|households|jobs|"
    "passengers|people|pesos|rupees|yen|yuan|players|pounds|records|shares|subscribers|tickets|tonnes|tons|units|users|viewers|views|"
    "visitors|voters|votes|workers|years"
)
_LENGTHS = "long|wide|tall|high|deep|thick|away|above|below|apart|across|hurdles|race|sprint|relay|freestyle"
_WAITS = "wait|waited|for|after|every|within|takes?|took|lasts?|lasted|timeout|sleep"
_WITH_POINT = (
    "oz",
    "lb",
    "lbs",
    "tsp",
    "tbsp",
    "Tsp",
    "Tbsp",
    "ft",
    "yd",
    "qt",
    "gal",
    "deg",
)  # and then what is measured


def _describes(match: re.Match[str]) -> bool:
    """As in "a $40 ticket", which takes no plural."""
    return bool(re.search(r"(?i)\ban? $", before(match)) and re.match(" [A-Za-z]", after(match)))


def _per(match: re.Match[str]) -> str:
    if not match["per"]:
        return ""
    unit, power = named(UNITS.get(match["per"], match["per"]), True), _POWERS[match["per_power"]]
    return f" per {unit} squared" if power and unit == "second" else f" per {power}{unit}"


def _money(match: re.Match[str]) -> str | None:
    (unit, hundredth), written, until = CURRENCIES[match["sign"]], match["number"], match["until"]
    scale = (match["scale"] or "").strip(" -").lower()
    whole, part = number_parts(written)
    if re.match("0[0-9]", whole) or (match[0][0] == "$" and before(match)[-1:].islower()):  # as in a file's name
        return None
    if until and _value(until) <= _value(written):
        return None
    if scale or until or not hundredth or len(part) not in (0, 2):
        amount = " ".join(filter(None, [number(written), until and f"to {number(until)}", SCALES.get(scale, scale)]))
        return f"{amount} {named(unit, _describes(match) or amount == 'one')}{_per(match)}"
    parts = [(whole or "0", unit)] * bool(whole.strip("0") or not part.strip("0")) + [(part.lstrip("0"), hundredth)]
    describes = not part and _describes(match)
    spoken = (f"{number(amount + '.')} {named(name, describes or amount == '1')}" for amount, name in parts if amount)
    return " and ".join(spoken) + _per(match)


def _value(written: str) -> float:
    return float("0{}.{}".format(*number_parts(written)))


def _measure(match: re.Match[str]) -> str | None:
    written = match["number"]
    if match["unit"] == "m" and not match["power"] and not match["per"] and precedes(match, _MULTITUDES):
        return f"{number(written)} million{full_stop(match)}"
    if not _is_unit(match, written):
        return None
    return f"{number(written)} {_unit(match, written == '1' or match['gap'] == '-' or _describes(match))}"


def _is_unit(match: re.Match[str], written: str) -> bool:
    """Tell a unit from a letter that is part of a name, as in "seat 12L", or that may mean something else."""
    unit, is_spaced = match["unit"], match["gap"] == " "
    if not unit.isalpha() or match["per"] or match["power"] or match["square"]:
        return True
    if re.search(r"\w$", before(match)) and not re.search(r"[0-9][a-z]{1,3}$", before(match)):  # but 1h30min
        return False
    if len(unit) > 1:
        return not (unit == "ft" and follows(match, LABELS))
    is_in_address = unit == "W" and re.match(" [0-9]", after(match))
    if (
        follows(match, LABELS)
        or is_in_address
        or (unit.isupper() and name_follows(match))
        or "-" in (match["gap"], after(match)[:1] * unit.isupper())
    ):
        return False
    if unit == "m":
        return precedes(match, _LENGTHS) or (is_spaced and not re.match(" [0-9]+ ?s\\b", after(match)))
    if is_spaced or "." in written:
        return True
    if unit == "s":
        return follows(match, _WAITS)
    if unit == "g":  # and not a 5g phone
        return written not in "23456" or precedes(match, "of")
    return unit in "hWV"


def _unit(match: re.Match[str], is_one: bool) -> str:
    power = _POWERS["2" if match["square"] else match["power"] or ""]
    stop = full_stop(match, match["unit"] in _WITH_POINT)
    stop = stop or "." * match[0].endswith("%.")  # which is never a part of that
    return f"{power}{named(UNITS[match['unit']], is_one)}{_per(match)}{stop}"


def _fraction(match: re.Match[str]) -> str | None:
    whole, has_unit = match["whole"], "unit" in match.re.groupindex
    top, bottom = (
        unicodedata.normalize("NFKC", match["sign"]).split("⁄") if match["sign"] else match.group("top", "bottom")
    )
    is_sure = match["sign"] or match["th"] or "⁄" in match[0] or has_unit or precedes(match, _SHARES)
    if int(top) >= int(bottom) or (whole and follows(match, LABELS)) or (has_unit and not _is_unit(match, ".")):
        return None
    is_sure = is_sure or match["join"] == " "
    is_usual = (int(bottom) in _USUAL_BOTTOMS or (match["join"] == " " and int(bottom) <= 12)) and math.gcd(
        int(top), int(bottom)
    ) == 1
    if not (is_usual or match["sign"] or match["th"] or "⁄" in match[0] or (top == "1" and is_sure)):
        return None  # 10/12 cm may be a range
    if not is_sure:  # it may be a date, a score, a time signature or a page of so many
        is_other = follows(match, rf"{LABELS}|{_DATE_CUES}|rated|rating|scored?") or precedes(match, "stars|time")
        is_bare = not whole and match[0] != "1/2" and not re.match(' ?[A-Za-z]|[-–"”]', after(match))
        if is_other or (is_bare and not follows(match, "about|by|to|or|than|[-+=*×]")):
            return None
    parts = {"2": "half", "4": "quarter"}.get(bottom, ordinal(bottom)) + "s" * (top != "1")
    spoken = f"{cardinal(whole)} and {'a' if top == '1' else cardinal(top)}" if whole else cardinal(top)
    spoken = re.sub(" a (?=e)", " an ", f"{spoken} {parts}")
    if spoken == "one half" and precedes(match, "an?"):
        return "half"
    return f"{spoken} {_unit(match, not whole)}" if has_unit else spoken


def _ordinal(match: re.Match[str]) -> str | None:
    written = match[1].replace(",", "")
    return ordinal(written) if len(written) < 10 else None


FORMS = [
    Form(rf"(?P<sign>{_CURRENCY}) ?{_PRICE}{_UNTIL}{_SCALE}{_PER}", _money),
    Form(rf"(?P<sign>{_CURRENCY}) ?{_PRICE}(?P<until>){_SCALE}{_PER}", _money),
    Form(rf"(?P<sign>{_CURRENCY})[-−]{_PRICE}(?P<until>){_SCALE}{_PER}", lambda match: f"minus {_money(match)}"),
    Form(rf"(?<![0-9],){_PRICE}(?P<until>){_SCALE} ?(?P<sign>{_CURRENCY})(?![\w{{(]|-?\.?[0-9]){_PER}", _money),
    Form(_FRACTION + _OF_UNIT, _fraction),
    Form(_FRACTION, _fraction),
    Form(r"([0-9])['’′] ?([0-9]|1[01])(?:[\"”″]|'')", lambda at: f"{cardinal(at[1])} foot {cardinal(at[2])}"),
    Form(rf"(?P<number>{NUMBER}){_OF_UNIT}", _measure),
    Form(r"(?<=[0-9]-)in\.(?= [a-z(])", "inch"),
    Form(r"(?<=[0-9])in", lambda match: "inches" if re.search("ft ?[0-9]+$", before(match)) else None),
    Form(r"(?<=[0-9])bn", "billion"),
    Form(r"(100|1,?000)s(?= of\b)", lambda match: "hundreds" if match[1] == "100" else "thousands"),
    Form(r"([1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+)(?:st|nd|rd|th|ST|ND|RD|TH)", _ordinal),
]
NUMBERS = [Form(NUMBER, lambda match: number(match[0]))]
