"""The names of currencies and units. A name with no bar takes an s in the plural, and an underscore is a space."""

from __future__ import annotations

# Each currency's unit and its hundredth.
CURRENCIES = {
    "US$": ("U.S_dollar", "cent"),
    "USD": ("U.S_dollar", "cent"),
    **dict.fromkeys(("A$", "AU$", "AUD"), ("Australian_dollar", "cent")),
    **dict.fromkeys(("C$", "CA$"), ("Canadian_dollar", "cent")),
    "NZ$": ("New_Zealand_dollar", "cent"),
    "HK$": ("Hong_Kong_dollar", "cent"),
    "R$": ("real|reais", "centavo"),
    "$": ("dollar", "cent"),
    **dict.fromkeys(("£", "GBP"), ("pound", "penny|pence")),
    **dict.fromkeys(("€", "EUR"), ("euro", "cent")),
    **dict.fromkeys(("¥", "JPY"), ("yen|yen", "")),
    **dict.fromkeys(("₹", "INR"), ("rupee", "paisa|paise")),
    "₩": ("won|won", ""),
    "₽": ("ruble", ""),
}
SCALES = {"k": "thousand", "m": "million", "mn": "million", "b": "billion", "bn": "billion", "tn": "trillion"}
SCALES["t"] = "trillion"

_PREFIXES = {"n": "nano", "µ": "micro", "μ": "micro", "m": "milli", "c": "centi", "k": "kilo"}
_PREFIXES.update({"K": "kilo", "M": "mega", "G": "giga", "T": "tera", "": ""})
# A symbol, its name, and the prefixes that it is written with.
_METRIC = """
m meter nµμmck, g gram µμmk, l liter mc, L liter mc, s second nµμm, W watt mkMGT, Wh watt_hour kMGT, V volt mk, Ah
amp_hour m, Hz hertz|hertz kMG, J joule kM, Pa pascal kM, B byte kKMGT, bps bit_per_second|bits_per_second kKMG, cal
calorie k, Ω ohm kM
"""
_OTHERS = """
mph mile_per_hour|miles_per_hour, kph kilometer_per_hour|kilometers_per_hour, mpg mile_per_gallon|miles_per_gallon,
rpm revolution_per_minute|revolutions_per_minute, bpm beat_per_minute|beats_per_minute, BPM
beat_per_minute|beats_per_minute, fps frame_per_second|frames_per_second, ft foot|feet, yd yard, mi mile, lb pound,
lbs pound, oz ounce, gal gallon, qt quart, tsp teaspoon, tbsp tablespoon, h hour, hr hour, hrs hour, min minute,
mins minute, sec second, secs second, yr year, yrs year, mo month, wk week, dB decibel, mA milliamp, hp
horsepower|horsepower, ha hectare, px pixel, KW kilowatt, KHz kilohertz|kilohertz, °C
degree_Celsius|degrees_Celsius, °F degree_Fahrenheit|degrees_Fahrenheit, ° degree, ¢ cent, % percent|percent, Tbsp
tablespoon, Tsp teaspoon, deg degree,
khz kilohertz|kilohertz, dL deciliter, dl deciliter, KiB kibibyte, MiB mebibyte, GiB gibibyte
"""
UNITS = {
    prefix + symbol: "|".join(_PREFIXES[prefix] + form for form in name.split("|"))
    for symbol, name, prefixes in map(str.split, _METRIC.split(","))
    for prefix in ("", *prefixes)
    if prefix + symbol not in ("B", "bps")  # which are also billions, and basis points
}
UNITS.update(map(str.split, _OTHERS.split(",")))  # type: ignore[arg-type]
UNITS.update({mark + scale: UNITS[f"°{scale}"] for mark in ("° ", "º", "˚") for scale in "CF"})
UNITS.update({"℃": UNITS["°C"], "℉": UNITS["°F"]})


def named(forms: str, is_one: bool) -> str:
    one, _, several = forms.replace("_", " ").partition("|")
    return one if is_one else several or f"{one}s"
