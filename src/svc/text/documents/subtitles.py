"""Reads SubRip and WebVTT subtitles. Each cue is a block, with its times."""

from __future__ import annotations

import html
import re
from typing import Iterator

from svc import limits
from svc.errors import UserError
from svc.text.documents.blocks import Block, Cue, Document
from svc.utils.extras import import_extra
from svc.utils.text_files import line_at

_TIME = r"(?:[0-9]{1,4}:)?[0-9]{1,2}:[0-9]{1,2}(?:[.,:][0-9]{1,3})?"
_TIMES = re.compile(rf"^[ \t]*{_TIME} *--> *{_TIME}(?![\w:.,])", re.MULTILINE)
_MARKUP = re.compile(
    r"(?is)<rt>.*?</rt>|</?(?:[bcisuv]|em|font|lang|ruby|span|strong)(?:[. ][^<>]*)?>|"
    r"<[0-9:.]+>|\{\\[^{}]*\}|\{/?[biu]\}"
)
_SUBRIP_START = re.compile(rf"\s*(?:[0-9]+ *\n{_TIME}|[0-9:]+[.,][0-9]+) *--> *{_TIME}")


def is_subtitles(text: str) -> bool:
    return text.lstrip().startswith("WEBVTT") or bool(_SUBRIP_START.match(text))


def read_subtitles(text: str, name: object) -> Document:
    for arrow in re.finditer(r"(?m)^[ \t]*[0-9][^\n]{0,14}[0-9] *[-–—]+ ?>.*", text):
        if re.match(r"\s*[0-9]+:[0-9]+[.,:][0-9]", arrow[0]) and not _TIMES.match(
            arrow[0]
        ):  # the libraries would skip the cue, or take it for words
            raise UserError(
                f"{name}, line {line_at(text, arrow.start())}: these are not the times of a cue. "
                "Write them as 00:01:02,500 --> 00:01:04,000."
            )
    text = re.sub("(?m)^.*-->.*", lambda line: line[0] if _TIMES.match(line[0]) else line[0].replace("-->", "→"), text)
    cues = sorted(
        (_webvtt if text.lstrip().startswith("WEBVTT") else _subrip)(text, name), key=lambda cue: cue[0].start
    )
    if not cues:
        raise UserError(f"{name} has no subtitles. Export them again, as SubRip (.srt) or WebVTT (.vtt).")
    if max(max(cue) for cue, _ in cues) > 3600 * limits.SUBTITLE_HOURS:
        raise UserError(f"{name} has a cue after {limits.SUBTITLE_HOURS} hours. Check its times.")
    rolls = bool(re.search(r"<[0-9:.]+><c>", text))  # YouTube's captions show each line again above the next
    blocks: list[Block] = []
    shown = ""
    for cue, content in cues:
        content = re.sub(r"\\[Nnh]|(?i:<br ?/?>)", "\n", content)
        lines = [line for each in html.unescape(_MARKUP.sub("", content)).splitlines() if (line := each.strip())]
        new, shown = lines[1:] if rolls and lines[:1] == [shown] else lines, "".join(lines[-1:])
        words = " ".join(re.sub(r"^(?:[-–—](?![0-9])|>>+) *", "", line) for line in new)  # a dash marks who speaks
        if blocks and (last := blocks[-1].cue) and last.start == cue.start:  # shown together, so said in turn
            words, cue = f"{blocks.pop().text} {words}", Cue(cue.start, max(cue.end, last.end))
        blocks.append(Block(words, cue=cue))
    return Document.of(blocks)


def _stray(name: object, line: int) -> UserError:
    return UserError(f"{name}, line {line}: this belongs to no cue. Give it times, or delete the blank line above it.")


def _subrip(text: str, name: object) -> Iterator[tuple[Cue, str]]:
    library = import_extra("srt", "tts", "Reading subtitles")

    def in_full(match: re.Match[str]) -> str:
        """The library needs hours, and takes the 5 of 00:00:01,5 for milliseconds."""
        times = (re.findall("([0-9:]+)(?:[.,]([0-9]+))?", match[0]))[:2]
        return " --> ".join(
            f"{'0:' * (whole.count(':') == 1)}{whole}" + f",{part:0<3}" * (whole.count(":") < 3)
            for whole, part in times
        )

    try:
        for cue in library.parse(_TIMES.sub(in_full, text)):
            yield Cue(cue.start.total_seconds(), cue.end.total_seconds()), cue.content
    except library.SRTParseError as error:
        line = line_at(text, text.find(error.unmatched_content.strip()[:20]))
        raise _stray(name, line) from None


def _webvtt(text: str, name: object) -> Iterator[tuple[Cue, str]]:
    library = import_extra("webvtt", "tts", "Reading subtitles")
    for block in re.compile(r"\n\n+(?!NOTE|STYLE|REGION)(\S.*(?:\n.+)*)").finditer(text, max(0, text.find("-->"))):
        if "-->" not in block[1]:  # the library would skip it
            raise _stray(name, line_at(text, block.start(1)))
    text = _TIMES.sub(lambda match: match[0].replace(",", "."), text.lstrip())
    try:
        cues = library.from_string(text).captions
    except (library.errors.MalformedFileError, library.errors.MalformedCaptionError) as error:
        raise UserError(f"{name} cannot be read as WebVTT ({error}). Export it again.") from None
    if len(cues) < len(_TIMES.findall(text)):
        raise UserError(f"{name} has a cue that is not valid WebVTT. Write each one's times as 00:01:02.500.")
    for cue in cues:
        start, end = (time.in_seconds() + time.milliseconds / 1000 for time in (cue.start_time, cue.end_time))
        yield Cue(start, end), cue.raw_text
