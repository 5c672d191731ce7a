"""No digit, sign or word of an English text is lost, reordered or merged with another.

The spoken words are read back into digits here, with no help from svc or its libraries.
"""

import re

import pytest
from hypothesis import example, given, settings, strategies as st

from svc.text.english import spell_english
from svc.text.marks import with_pauses

ONES = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen".split()  # noqa: SIM905
ONES += ["seventeen", "eighteen", "nineteen"]
TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
VALUES = {**{word: n for n, word in enumerate(ONES)}, **{word: 20 + 10 * n for n, word in enumerate(TENS)}, "oh": 0}
SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
ORDINALS = {"first": "one", "second": "two", "third": "three", "fifth": "five", "eighth": "eight", "ninth": "nine"}
ORDINALS.update(twelfth="twelve", half="two", quarter="four")

# What each sign or word may be said as.
SAID = {
    "+": "plus",
    "=": "equals|equal",
    "<": "less|left",
    ">": "greater|more|arrow",
    "&": "and",
    "%": "percent",
    "@": "at",
    "#": "hash|number",
    "^": "caret|power",
    "~": "tilde|about",
    "×": "times",
    "÷": "divided",
    "≠": "not equal",
    "√": "root",
    "∞": "infinity",
    "kg": "kg|kilograms?",
    "mph": "mph|miles? per hour",
    "m": "m|meters?|million",
    "s": "s|seconds?",
}
WORDS = ["people", "to", "Page", "won", "call", "from", "in", "on", "the", "x", "Zork", "March", "and", "of"]
numbers = st.one_of(st.integers(0, 40), st.integers(0, 2100), st.integers(0, 10**7)).map(str)
atoms = st.one_of(numbers, numbers, st.sampled_from(list(SAID)), st.sampled_from(WORDS), st.sampled_from(["007", "05"]))
joints = st.sampled_from([" ", " ", " ", "", "-", " - ", "–", "/", ":", ".", ",", ", ", " (", ") ", " $", "$ "])


def cardinal(word):
    for ending, instead in (("", ""), ("s", ""), ("th", ""), ("ths", ""), ("ieth", "y"), ("ieths", "y"), ("ies", "y")):
        if word.endswith(ending):
            stem = word[: len(word) - len(ending)] + instead
            if (stem := ORDINALS.get(stem, stem)) in VALUES or stem in SCALES:
                return stem
    return None


def digits_in(spoken):
    """Read numbers as a listener does, who joins "twenty" and "five" unless something comes between them."""
    spoken = spoken.lower().replace("o'clock", "zero zero").replace(" and a ", " , one ").replace(" and an ", " , one ")
    spoken = re.sub(r"(?<=[a-z] )seconds?\b(?<!ty second)(?<!the second)(?<!march second)(?<!to second)", "s", spoken)
    spoken = re.sub(r"(?<=dollars and )(?=\w+ cents?)(?!ten|eleven|twelve|\w+teen|\w+ty)", "zero ", spoken)
    spoken = re.sub(r"(?<=\w) (?=(half|quarter|\w+ths)\b)", " , ", spoken)
    words, found, place = [cardinal(each) or each for each in re.findall(r"[a-z]+|[^a-z\s]", spoken)], "", 0
    while place < len(words):
        total, part, room, start = 0, 0, 1000, place
        while place < len(words):
            word = words[place]
            if word == "and" and room == 100 and VALUES.get(words[place + 1] if words[place + 1 :] else ""):
                if words[place + 2 : place + 3] == ["hundred"]:
                    break
            elif word in VALUES and (place == start or 0 < VALUES[word] < room):
                part, room = part + VALUES[word], 10 if VALUES[word] >= 20 else 0
            elif word == "hundred" and place > start and 0 < part < 100:
                part, room = part * 100, 100
            elif word in SCALES and place > start and part:
                total, part, room = total + part * SCALES[word], 0, 100
            else:
                break
            place += 1
        found += str(total + part) * (place > start)
        place += place == start
    return found


def test_the_listener_hears_numbers_that_run_together():
    assert digits_in("twenty five, twenty, five") == "25205"
    assert digits_in("one hundred and five to nineteen oh five") == "1051905"
    assert digits_in("two thousand three hundred and ten, the twenty first") == "231021"


def joined(pieces):
    """Keep apart what would be one word or number, and the few forms that are said in another order than written."""
    text = ""
    for atom, joint in pieces:
        text += " " * bool(
            text and text[-1].isalnum() and text[-1].isdigit() == atom[0].isdigit() and atom[0].isalnum()
        )
        text += atom + joint
    return text.strip()


# A date gets its month's name, and zeros that say nothing are not said: 05:00 pm, $5.00, 00:30.
HAS_OTHER_DIGITS = re.compile(
    r"\d+([-/.])\d+\1\d+|0\d:|:00|\b0\d ?March|March 0|[-–]0\d ?March|March \d+[-–]0|\$ ?0"
    r"|[.,]0\d ?\$|\$ ?[\d,]+[.,]00|\b0[.,]\d+ ?\$"
    r"|\$ ?[\d.,–-]+m\b|\dm ?\$|\d ?-?m[ -]people|\d/\d+[ -]an?\b|\b7\d7s"
)


@settings(max_examples=400)
@given(st.lists(st.tuples(atoms, joints), min_size=1, max_size=6))
@example([("20", " "), ("5", "")])
@example([("100", " "), ("and", " "), ("5", "")])
@example([("x", " $"), ("5", " "), ("to", " "), ("3", " "), ("people", "")])
@example([("2", "-"), ("20", "-"), ("x", "")])
def test_nothing_is_lost_reordered_or_merged(pieces):
    text = joined(pieces)
    spoken = spell_english(with_pauses(text), day_first=False)
    assert not re.search(r"[\d$%&+=<>@#^~/×÷]", spoken), "espeak-ng would be left to guess"
    if not HAS_OTHER_DIGITS.search(text):
        assert digits_in(spoken) == re.sub(r"\D", "", text), spoken
    place = 0
    for atom, _ in pieces:
        if not atom.isdigit() and not re.search(
            r"<[A-Za-z].*>|[-=<]>|<-|>=|<=|\d ?x|/(kg|m|s)|\ds\b|\bs\.|\bx\.", text
        ):
            found = re.compile(rf"(?i)\b(?:{SAID.get(atom, atom)})\b").search(spoken, place)
            assert found, (atom, spoken)
            place = found.end()
    assert len(re.findall("dollar|cent\\b|cents", spoken)) >= min(1, text.count("$")), spoken


@pytest.mark.parametrize("piece", ["1", "1,", "1.", "1 ", "-", "$", "a.", "I ", '1"', "<", "(", "*", "1-", "000 "])
def test_a_long_run_of_one_thing_is_read_to_its_end(piece):
    assert spell_english(piece * 1500 + " end", day_first=False).endswith(" end")
