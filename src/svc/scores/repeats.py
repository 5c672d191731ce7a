"""Works out the order in which a MusicXML score's measures are played, and which verse each playing has.

music21 has this too, but it goes by the printed words, and plays a first ending twice in a piece with a da capo.
"""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

_MOST_TIMES = 100
_JUMPS = {
    "dacapo": r"\bd\.? ?c\b|da capo",
    "dalsegno": r"\bd\.? ?s\b|dal segno",
    "tocoda": "^to coda",
    "fine": r"^fine\W*$",
}
_VERSE_GAP = 2  # so many measures with words may lack a verse, which holds a note there


class Playing(NamedTuple):
    measure: int
    time: int  # how often its section has been played before
    is_ending: bool


@dataclass
class _Signs:
    marks: set[str] = field(default_factory=set)  # forward, backward, segno, coda, and the keys of `_JUMPS`
    endings: list[int] = field(default_factory=list)
    is_last_ending: bool = False
    times: int = 0


def play_order(parts: list[list[Any]], verses: list[list[int]]) -> list[Playing]:
    """`parts` have the XML of their measures. All is played again if the repeats leave some of `verses` unsung."""
    signs = _signs(parts)
    order = _walk(signs, verses)
    plays = Counter(order)
    passes = [
        -(-len(own) // plays[number])
        for number, own in enumerate(verses)
        if own and plays[number] and not signs[number].endings
    ]
    played, counts, time = [], dict.fromkeys(order, 0), 0
    for number in order * sorted([1, *passes])[-1 - (len(passes) > 2)]:  # one measure may only have an alternative word
        time = time if signs[number].endings else counts[number]
        counts[number] += 1
        played.append(Playing(number, time, bool(signs[number].endings)))
    return played


def section_verses(verses: list[list[int]]) -> list[list[int]]:
    """Give each measure the numbers of its section's verses, where `verses` has those with a syllable in it."""
    sung = [number for number, own in enumerate(verses) if own]
    several = [place for place, number in enumerate(sung) if len(verses[number]) > 1]
    found, first = list(verses), 0
    for end, place in enumerate(several):
        if end == len(several) - 1 or several[end + 1] - place > _VERSE_GAP + 1:
            section = sung[several[first] : place + 1]
            every = sorted({verse for number in section for verse in verses[number]})
            beside = [*sung[: several[first]][-1:], *sung[place + 1 :][:1]]
            for number in [*section, *(each for each in beside if verses[each][0] > every[0])]:
                found[number] = every
            first = end + 1
    return found


def _signs(parts: list[list[Any]]) -> list[_Signs]:
    signs = [_Signs() for _ in parts[0]]
    bracket: list[_Signs] = []
    numbers: list[int] = []
    for own, measures in zip(signs, zip(*parts)):
        for repeat in measures[0].iter("repeat"):
            own.marks.add(repeat.get("direction"))
            own.times = max(own.times, int(repeat.get("times") or 0))
        for ending in measures[0].iterfind(".//ending[@type='start']"):
            numbers, bracket = list(map(int, re.findall(r"\d+", ending.get("number") or ""))), []
        own.endings = numbers
        if max([own.times, *numbers]) > _MOST_TIMES:
            raise ValueError(f"a repeat is played over {_MOST_TIMES} times")
        bracket += [own] * bool(numbers)
        for each in bracket:
            each.is_last_ending = "backward" not in own.marks
        if "backward" in own.marks or any(each.get("type") != "start" for each in measures[0].iter("ending")):
            numbers, bracket = [], []
        for measure in measures:
            own.marks.update(name for sound in measure.iter("sound") for name in sound.attrib)
            words = [(each.text or "").strip().lower() for each in measure.iter("words")]
            own.marks.update(name for name, pattern in _JUMPS.items() if any(re.search(pattern, x) for x in words))
            own.marks.update(
                name for name in ("segno", "coda") if measure.find(f".//{name}") is not None or name in words
            )
    codas = [own for own in signs if "coda" in own.marks]
    if len(codas) > 1 and not any("tocoda" in own.marks for own in signs):  # the same sign at both ends
        codas[0].marks.add("tocoda")
    return signs


def _walk(signs: list[_Signs], verses: list[list[int]]) -> list[int]:
    """After a da capo or a dal segno there are no repeats, until the coda."""

    def first(mark: str, numbers: range) -> int:
        if (found := next((n for n in numbers if mark in signs[n].marks), None)) is None:
            raise ValueError(f"it jumps to a {mark} that it does not have")
        return found

    order, jumps, has_jumped = [], set(), False
    number, start, time = 0, 0, 1
    while number < len(signs):
        own, following = signs[number], number + 1
        if "forward" in own.marks and number != start:
            start, time = number, 1
        is_played = not own.endings or (own.is_last_ending if has_jumped else time in own.endings)
        marks = own.marks if is_played else set()
        order += [number] * is_played
        times = max(own.endings) + 1 if own.endings else own.times or max([2, *map(len, verses[start:following])])
        if "backward" in marks and time < times and not has_jumped:
            number, time = start, time + 1
            continue
        if has_jumped and "fine" in marks:
            break
        if has_jumped and "tocoda" in marks:
            following, has_jumped = first("coda", range(following, len(signs))), False
        elif marks & {"dacapo", "dalsegno"} and number not in jumps:
            jumps.add(number)
            following, has_jumped = first("segno", range(number, -1, -1)) if "dalsegno" in marks else 0, True
        ends_brackets = own.endings and not any(each.endings for each in signs[number + 1 :][:1])
        if "backward" in marks or ends_brackets or following != number + 1:
            start, time = following, 1
        number = following
    return order
