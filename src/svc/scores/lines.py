"""Sorts a part's notes into chords, and into lines that one singer each can sing."""

from __future__ import annotations

from svc import limits
from svc.errors import UserError, option
from svc.scores.parts import Note

_TOGETHER_SECONDS = 0.03
_OVERLAP_SECONDS, _OVERLAP_SHARE = 0.25, 0.4  # a keyboard player lets go of a note after striking the next


def onsets(notes: list[Note]) -> list[list[int]]:
    """Group the numbers of the notes, which are in order, that start together."""
    chords: list[list[int]] = []
    for number, note in enumerate(notes):
        if not chords or note.start - notes[chords[-1][0]].start > _TOGETHER_SECONDS:
            chords.append([])
        chords[-1].append(number)
    return chords


def lines_of(notes: list[Note]) -> list[dict[int, Note]]:
    """Give each line's notes, which do not overlap, by their numbers. The first line has the top of each chord."""
    lines: list[dict[int, Note]] = []
    for chord in onsets(notes):
        taken = 0
        for number in sorted({notes[each].pitch: each for each in chord}.values(), key=lambda each: -notes[each].pitch):
            note = notes[number]
            taken = next((n for n in range(taken, len(lines)) if _is_free(lines[n], note)), len(lines))
            if taken == limits.SCORE_LINES:
                raise UserError(
                    f"The part has over {limits.SCORE_LINES} notes at once, at {note.start:.1f} s. "
                    f"Choose the melody with {option('track')}."
                )
            if taken == len(lines):
                lines.append({})
            elif (last := lines[taken][(key := next(reversed(lines[taken])))]).end > note.start:
                lines[taken][key] = last._replace(end=note.start)
            lines[taken][number] = note
            taken += 1
    return lines


def _is_free(line: dict[int, Note], note: Note) -> bool:
    last = line[next(reversed(line))]
    return last.end - note.start < min(_OVERLAP_SECONDS, _OVERLAP_SHARE * (last.end - last.start))
