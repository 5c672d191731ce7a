"""Each format is written here as its programs write it, and must give the notes that a musician reads."""

import zipfile
from pathlib import Path

import mido
import numpy as np
import pytest

from svc import UserError
from svc.scores.lines import lines_of
from svc.scores.opening import read_part
from svc.scores.parts import Note


def words(part):
    return "".join(note.lyric.text + " -"[note.lyric.continues] if note.lyric else "_ " for note in part.notes).strip()


def note_events(pitches, lyrics=(), **more):
    for pitch, lyric in zip(pitches, [*lyrics, *[None] * len(pitches)]):
        yield from [mido.MetaMessage("lyrics", text=lyric)] if lyric else []
        yield mido.Message("note_on", note=pitch, **{"velocity": 90, **more})
        yield mido.Message("note_on", note=pitch, **{**more, "velocity": 0}, time=480)


def midi(*tracks, name="a.mid"):
    mido.MidiFile(tracks=[mido.MidiTrack(track) for track in tracks]).save(name)
    return Path(name)


def test_midi_follows_tempo_changes_velocity_and_bends():
    tempos = [mido.MetaMessage("set_tempo", tempo=mido.bpm2tempo(bpm), time=at) for bpm, at in ((60, 0), (240, 960))]
    wide = [mido.Message("control_change", control=number, value=x) for number, x in ((101, 0), (100, 0), (6, 12))]
    bent = [mido.Message("pitchwheel", pitch=-2048), *note_events([64, 65], velocity=45)]
    part = read_part(midi(tempos, [*wide, *note_events([60, 62]), *bent]))
    assert [note[:3] for note in part.notes] == [(0, 1, 60), (1, 2, 62), (2, 2.25, 64), (2.25, 2.5, 65)]
    assert [note.decibels for note in part.notes] == pytest.approx([0, 0, -6, -6], abs=0.1)
    assert part.bends[0].at(np.array([1.9, 2.1])).tolist() == [0, -3]


@pytest.mark.parametrize(
    "lyrics",
    [
        ["Ca-", "fé", None, "noir"],
        ["Ca", "fé ", None, "noir\r"],
        ["\\Ca", "fé", None, " noir"],
        ["Ca", "-fé", "-", "noir"],
        ["Ca-", "fé".encode().decode("latin-1"), "_", "noir"],
    ],
)
def test_each_way_of_typing_lyrics_gives_the_same_words(lyrics):
    assert words(read_part(midi(note_events([60, 62, 64, 65], lyrics)))) == "Ca-fé _ noir"


def test_a_karaoke_files_words_go_to_the_melody():
    texts = [("@KMIDI KARAOKE FILE", 0), ("@TTitle", 0), ("\\Hel", 450), ("lo", 480), (" you", 480)]
    melody = [mido.Message("note_off", time=480), *note_events([67, 69, 71], channel=1)]
    text = [mido.MetaMessage("text", text=each, time=time) for each, time in texts]
    part = read_part(midi(text, note_events([40] * 9), melody, note_events([36] * 3, channel=9), name="a.kar"))
    assert words(part) == "Hel-lo you" and [note.pitch for note in part.notes] == [67, 69, 71]


def test_a_duets_two_tracks_of_words_each_go_to_their_own_melody():
    def lyrics(start, *texts):
        return [mido.MetaMessage("lyrics", text=x, time=480 if n else start) for n, x in enumerate(texts)]

    second = [mido.Message("note_off", time=1920), *note_events([48, 50])]
    path = midi(lyrics(0, "Are ", "you ", "there "), lyrics(1920, "I ", "am "), note_events([60, 62, 64]), second)
    assert [words(read_part(path, track)) for track in (1, 2)] == ["Are you there", "I am"]


def test_parts_are_listed_and_chosen():
    path = midi(*([mido.MetaMessage("track_name", name=x), *note_events([n])] for x, n in (("Alto", 60), ("Bass", 48))))
    with pytest.raises(UserError, match="1: Alto, 1 notes\n  2: Bass"):
        read_part(path)
    assert [read_part(path, track).notes[0].pitch for track in ("bass", 2, "1")] == [48, 48, 60]


def xml_note(step, *lyrics, beats=1, more=""):
    sound = f"<pitch><step>{step}</step><octave>4</octave></pitch>" if step else "<rest/>"
    verses = "".join(
        f'<lyric number="{number}"><syllabic>{"begin" if "-" in text else "single"}</syllabic>'
        f"<text>{text.strip('-')}</text></lyric>"
        for number, text in enumerate(lyrics, 1)
    )
    return f"<note>{sound}<duration>{beats}</duration>{more}{verses}</note>"


def xml(*measures, staves=1):
    start = "<attributes><divisions>1</divisions><time><beats>2</beats><beat-type>4</beat-type></time>"
    start += f"<staves>{staves}</staves></attributes>"
    body = "".join(f'<measure number="{n}">{start * (n == 1)}{each}</measure>' for n, each in enumerate(measures, 1))
    parts = '<part-list><score-part id="P1"><part-name>Voice</part-name></score-part></part-list>'
    Path("a.musicxml").write_text(f'<score-partwise>{parts}<part id="P1">{body}</part></score-partwise>', "utf-8")
    return Path("a.musicxml")


def direction(kind, sound=""):
    return f"<direction><direction-type>{kind}</direction-type>{sound}</direction>"


def tempo(bpm):
    mark = f"<metronome><beat-unit>quarter</beat-unit><per-minute>{bpm}</per-minute></metronome>"
    return direction(mark, f'<sound tempo="{bpm}"/>')


def ending(number, notes, repeat=""):
    start = f'<barline location="left"><ending number="{number}" type="start"/></barline>'
    return f'{start}{notes}<barline location="right"><ending number="{number}" type="stop"/>{repeat}</barline>'


def test_musicxml_is_played_with_its_repeats_endings_verses_ties_and_tempos():
    path = xml(
        tempo(60) + xml_note("C", "1. One", "2. Two") + xml_note("D", "ti-", "lit-"),
        xml_note("E", "ny", "tle", more='<tie type="start"/>') + xml_note("E", more='<tie type="stop"/>'),
        ending(1, tempo(120) + xml_note("F", "cat") + xml_note(""), '<repeat direction="backward"/>'),
        ending(2, xml_note("G", "dogs") + xml_note("A")),
    )
    with zipfile.ZipFile("a.mxl", "w") as archive:
        archive.writestr("META-INF/container.xml", '<container><rootfile full-path="s.xml"/></container>')
        archive.write(path, "s.xml")
    for part in map(read_part, (path, Path("a.mxl"))):
        assert words(part) == "One ti-ny cat Two lit-tle dogs _"
        assert [note.pitch for note in part.notes] == [60, 62, 64, 65, 60, 62, 64, 67, 69]
        assert [note[:2] for note in part.notes[:7]] == [(0, 1), (1, 2), (2, 4), (4, 4.5), (5, 6), (6, 7), (7, 9)]


def test_a_hymn_is_sung_once_for_each_verse_and_a_da_capo_ends_at_its_fine():
    assert words(read_part(xml(xml_note("C", "a", "c") + xml_note("D", "b", "d")))) == "a b c d"
    marks = (direction(f"<words>{each}</words>") for each in ("Fine", "D.C. al Fine"))
    part = read_part(xml(*(xml_note(step, beats=2) + mark for step, mark in zip("CD", marks))))
    assert [note.pitch for note in part.notes] == [60, 62, 60]


def test_endings_and_a_jump_together_and_a_coda():
    def bar(word, sound=""):
        return xml_note("C", word, beats=2) + f"<sound {sound}/>" * bool(sound)

    endings = ending(1, bar("one"), '<repeat direction="backward"/>'), ending(2, bar("two"))
    path = xml(bar("a"), *endings, bar("b", 'fine="yes"'), bar("c", 'dacapo="yes"'))
    assert words(read_part(path)) == "a one a two b c a two b"
    path = xml(bar("a"), bar("b", 'segno="s"'), bar("c", 'tocoda="c"'), bar("d", 'dalsegno="s"'), bar("e", 'coda="c"'))
    assert words(read_part(path)) == "a b c d b c e"


def test_verses_keep_to_their_own_words_around_a_long_refrain():
    verses = [xml_note("C", *each, beats=2) for each in (("a", "d"), ("b", ""), ("", "e"), ("c", "f"))]
    assert (
        words(read_part(xml(*verses, *[xml_note("C", "r", beats=2)] * 14))).replace(" r" * 14, " R")
        == "a b _ c R d _ e f R"
    )


def test_the_played_tempo_counts_and_not_the_printed_one():
    path = xml(tempo(60).replace(">60<", ">c. 60<") + xml_note("C", beats=2))
    assert read_part(path).notes[0].end == 2


def test_long_words_in_karaoke_and_a_title_before_the_melody():
    title = [mido.MetaMessage("lyrics", text="My song "), mido.MetaMessage("lyrics", text="[Verse 1]", time=4800)]
    lyrics = "Ev", "ery", "bo", "dy ", "re", "mem", "ber "
    assert words(read_part(midi([*title, *note_events([60] * 7, lyrics)]))) == "Ev-ery-bo-dy re-mem-ber"


def test_slurs_dynamics_and_hairpins():
    slurs = [f'<notations><slur type="{kind}"/></notations>' for kind in ("start", "stop")]
    soft, loud = (direction(f"<dynamics><{each}/></dynamics>") for each in "pf")
    start, stop = (direction(f'<wedge type="{each}"/>') for each in ("crescendo", "stop"))
    first, second = soft + xml_note("C", more=slurs[0]) + xml_note("D"), xml_note("E", more=slurs[1]) + xml_note("F")
    part = read_part(xml(first, start + second + stop, loud + xml_note("G", beats=2)))
    assert [note.is_slurred for note in part.notes] == [False, True, True, False, False]
    assert part.swells[0].at(np.array([0.5, 1.5, 2.5])).tolist() == [-6, -1.5, 3]


def test_two_voices_with_a_line_of_lyrics_each_are_two_parts_and_not_two_verses():
    upper, lower = (xml_note("G", *x, beats=2, more=f"<voice>{len(x)}</voice>") for x in (["high"], ["", "low"]))
    path = xml(*[f"{upper}<backup><duration>2</duration></backup>{lower}"] * 3)
    assert [words(read_part(path, track)) for track in (1, 2)] == ["high high high", "low low low"]


def test_each_staff_of_a_part_is_read():
    upper, lower = (xml_note(step, beats=2, more=f"<staff>{number}</staff>") for number, step in ((1, "G"), (2, "C")))
    path = xml(f"{upper}<backup><duration>2</duration></backup>{lower}", staves=2)
    assert [read_part(path, track).notes[0].pitch for track in (1, 2)] == [67, 60]


USTX = """\
resolution: 480
tempos: [{position: 0, bpm: 60}, {position: 960, bpm: 120}]
tracks: [{track_name: Empty}, {track_name: Lead}]
voice_parts:
- track_no: 1
  position: 480
  notes:
  - {position: 0, duration: 480, tone: 60, lyric: no, vibrato: {length: 50, period: 200, depth: 40}}
  - position: 480
    duration: 480
    tone: 62
    lyric: "body[b aa d iy]"
    pitch: {data: [{x: -40, y: -20}, {x: 40, y: 0}, {x: 200, y: 10}], snap_first: true}
  - {position: 960, duration: 480, tone: 64, lyric: +}
  - {position: 1440, duration: 480, tone: 65, lyric: +~}
  - {position: 1920, duration: 480, tone: 60, lyric: R}
  curves: [{abbr: pitd, xs: [0, 240], ys: [50, 50]}]
"""


def test_an_openutau_project():
    Path("a.ustx").write_text(USTX, "utf-8-sig")
    part = read_part(Path("a.ustx"))
    assert part.name == "Lead" and words(part) == "no body- _"
    assert [note[:3] for note in part.notes] == [(1, 2, 60), (2, 2.5, 62), (2.5, 3, 64), (3, 3.5, 65)]
    assert part.notes[0].vibrato == (0.4, 5, 0.5)
    assert sum(curve.at(np.array([0.5, 1.2, 2, 2.3, 2.7])) for curve in part.bends).tolist() == [0, 0.5, 0, 1, 0]


def test_chords_become_lines_and_a_legato_overlap_does_not():
    notes = [Note(0, 1.1, 67), Note(1, 2, 69), Note(1, 3, 60), Note(2, 3, 71)]
    lines = [[note[:3] for note in line.values()] for line in lines_of(notes)]
    assert lines == [[(0, 1, 67), (1, 2, 69), (2, 3, 71)], [(1, 3, 60)]]


@pytest.mark.parametrize(
    "name, content, message",
    [
        ("a.mid", b"", "cannot be read as a score"),
        ("a.mid", b"MThd\0\0\0\6\0\1\0\1\1\xe0MTrk\0\0\0\x40\0\x90", "cannot be read as a score"),
        ("a.mid", b"MThd\0\0\0\6\0\1\0\0\1\xe0", "has no notes"),
        ("a.xml", b"<html></html>", "holds <html>"),
        ("a.xml", b"<score-partwise><part", "line 1"),
        ("a.xml", b'<!DOCTYPE a [<!ENTITY b "c">]><score-partwise>&b;</score-partwise>', "Entities"),
        ("a.mxl", b"PK\3\4", "cannot be read as a score"),
        ("a.ustx", b"a: &a [1]\nb: *a", "aliases"),
        ("a.ustx", b"just words", "cannot be read as a score"),
        ("a.ustx", USTX.replace("bpm: 60", "bpm: 0.001").encode(), "over 120 minutes"),
        ("a.ustx", USTX.replace("tone: 60", "tone: nan").encode(), "impossible"),
    ],
    ids=range(11),
)
def test_a_bad_file_gets_a_short_error(name, content, message):
    Path(name).write_bytes(content)
    with pytest.raises(UserError, match=message):
        read_part(Path(name))


def test_a_compressed_score_has_a_limit():
    with zipfile.ZipFile("a.mxl", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("META-INF/container.xml", '<container><rootfile full-path="s.xml"/></container>')
        archive.writestr("s.xml", b" " * (33 << 20))
    with pytest.raises(UserError, match="over the limit of 32 MB"):
        read_part(Path("a.mxl"))
