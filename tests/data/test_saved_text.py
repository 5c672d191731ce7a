"""Transcripts, alignments and settings as editors and spreadsheets save them."""

import csv
import io
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import svc
from tone_speech import TTS, write_clip

from svc.checkpoint.runs import find_model
from svc.config import load_config
from svc.data.alignments import Alignment, read_alignment, write_textgrid
from svc.data.metadata import read_metadata
from svc.errors import UserError
from svc.text.timing import Interval
from svc.utils.text_files import decode_text

ROWS = [("007", "no", "“Café,” he said; then he left."), ("a.2", "007", '"Unpaired, it goes on'), ("c", "no", "5 €")]
HEADING = ("File name", "Speaker", "Text")

SAVINGS = {
    "mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16, big end first": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "UTF-16 with no mark": lambda text: text.encode("utf-16-le"),
    "Windows": lambda text: text.replace("\n", "\r\n").encode("cp1252"),
    "old Mac lines": lambda text: text.replace("\n", "\r").encode(),
    "blank lines": lambda text: ("\n" + text.replace("\n", "  \n\n \t\n")).encode(),
    "joined files": lambda text: b"".join(line.encode("utf-8-sig") for line in text.splitlines(True)),
}


def rows(data, language="en"):
    Path("metadata.csv").write_bytes(data if isinstance(data, bytes) else data.encode())
    return [(row.clip, row.speaker, row.text) for row in read_metadata(Path("metadata.csv"), language)]


def typed(table, separator="|"):
    return "".join(separator.join(row) + "\n" for row in table)


def saved(table, separator, **options):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=separator, **options).writerows(table)
    return buffer.getvalue()


@pytest.mark.parametrize("saving", SAVINGS)
def test_each_kind_of_file_in_each_encoding(saving):
    save = SAVINGS[saving]
    assert rows(save(typed(ROWS))) == ROWS

    phones = [Interval(0, 0.5, "é"), Interval(0.5, 1, "€")]
    write_textgrid(Path("a.TextGrid"), Alignment(1, phones, phones))
    Path("a.TextGrid").write_bytes(save(Path("a.TextGrid").read_text("utf-8")))
    assert read_alignment(Path("a.TextGrid")) == (1, phones, phones)

    Path("a.yaml").write_bytes(save("# Zoë\ndata:\n  alignments: Zoë\n"))
    assert load_config("a.yaml").data.alignments == "Zoë"


@pytest.mark.parametrize("separator", "\t,;|")
@pytest.mark.parametrize(
    "table",
    [
        ROWS,
        [HEADING, *ROWS],
        [("My recordings", "", ""), ("", "", ""), *ROWS, ("", "", "")],
        [("My recordings",), ("Made on", "Monday"), (), HEADING, *ROWS],
        [("", *row, "", "") for row in ROWS],
        [("", *HEADING), *((number, *row) for number, row in enumerate(ROWS))],
        [row[::-1] for row in (HEADING, *ROWS)],
    ],
    ids=["plain", "heading", "title", "titles and heading", "margins", "pandas", "other order"],
)
def test_what_a_spreadsheet_saves(table, separator):
    assert rows(saved(table, separator, quoting=csv.QUOTE_ALL)) == ROWS
    assert rows(saved(table, separator)) == ROWS
    assert rows(f"sep={separator}\n" + saved(table, separator, quoting=csv.QUOTE_ALL)) == ROWS


@pytest.mark.parametrize("separator", "\t,;|")
def test_what_people_type_with_no_quoting(separator):
    table = [("1", 'He said, "stop"; she did not.'), ("2", '"Unpaired, it goes on'), ("3", 'to 12"')]
    assert rows(typed(table, separator)) == [(clip, None, text) for clip, text in table]


@pytest.mark.parametrize("heading", ["", "id,speaker,text\n"])
def test_texts_that_start_with_a_space_as_whispers_do(heading):
    assert rows(f"{heading}1,ann, Hello.\n2,ann, Bye.\n") == [("1", "ann", "Hello."), ("2", "ann", "Bye.")]


@pytest.mark.parametrize("separator", "\t,;|")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("heading", [[], [("id", "text", "speaker")]])
def test_a_quoted_cell_over_several_lines(separator, quoting, heading):
    table = [("1", "One,\ntwo, three; four.", "ann"), ("2", 'He said\n\n"go"\nand\nleft.', "ann"), ("3", "Bye.", "ann")]
    expected = [("1", "ann", "One, two, three; four."), ("2", "ann", 'He said "go" and left.'), ("3", "ann", "Bye.")]
    assert rows(saved(heading + table, separator, quoting=quoting)) == expected


@pytest.mark.parametrize("separator", "\t,;|")
@pytest.mark.parametrize("between", [[], [("2", "and on")]])
def test_a_quotation_over_several_clips_joins_no_rows(separator, between):
    table = [("1", '"It goes on'), *between, ("3", 'to its end."')]
    assert rows(typed(table, separator)) == [(clip, None, text) for clip, text in table]


def test_a_piped_file_that_a_spreadsheet_split_at_its_commas():
    assert rows("1|Hello.,,\n2|Yes, no, maybe.\n") == [("1", None, "Hello."), ("2", None, "Yes, no, maybe.")]


def test_a_piped_file_that_a_spreadsheet_took_for_one_column():
    assert rows(saved([["|".join(row)] for row in ROWS], ",")) == ROWS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,It is late\n2,It cost 1,000 more\n", "line 2: there are 3 columns, but line 1 has 2.*quotes around"),
        ("id,text\n1,one,two,three,four\n", "line 2: there are 5 columns.*in quotes"),
        ("1;one\n2;two\nthree\n", "line 3: there are 1 columns. Write id;text"),
        ("1|“café”\n".encode() + b"2|caf\xe9\n", "line 2: this is not UTF-8"),
        ("1|a\n2|b\n".encode("utf-16")[:-1], "line 1: this is not text"),
        (b"PK\x03\x04\x14\0\x06\0", "line 1: this is not text"),
    ],
)
def test_what_is_ambiguous_names_the_line(text, message):
    with pytest.raises(UserError, match=f"metadata.csv, {message}"):
        rows(text)


@pytest.mark.parametrize(
    ("language", "page", "text"),
    [
        ("pl", "cp1250", "Zażółć"),
        ("ru", "cp1251", "Привет"),
        ("ja", "cp932", "こんにちは"),
        ("fr-be", "cp1252", "œuf"),
        ("de", "cp1252", "„Viel Spaß“"),
        ("cmn", "cp936", "谢谢你。"),
        ("en", "cp1252", "5 €"),
        ("es", "cp1252", "¿Qué?"),
        ("es", "cp1252", "Sí"),
        ("th", "cp874", "สวัสดี"),
        ("ko", "cp949", "네"),
        ("yue", "cp950", "你好"),
        ("el", "cp1253", "Γεια"),
        ("tr", "cp1254", "Işık"),  # noqa: RUF001
        ("he", "cp1255", "שלום"),
        ("ar", "cp1256", "مرحبا"),
        ("lt", "cp1257", "Ačiū"),
        ("vi", "cp1258", "chào"),
    ],
)
def test_a_short_text_in_the_languages_code_page_or_in_unicode(language, page, text, capsys):
    for whole in (text, f"{text}\n", f"ok\n{text}"):
        for encoding in (page, "utf-8", "utf-8-sig", "utf-16", "utf-32"):
            assert decode_text(whole.encode(encoding), "a.txt", language) == whole
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("language", ["en", "ru", "ja", "cmn"])
@pytest.mark.parametrize("text", ["", "həˈloʊ wɜːld", "♪♪♪", "a→b", "…", "$%&!", "# coding: cp1252\né"])  # noqa: RUF001
def test_utf8_that_looks_like_noise_is_still_utf8(text, language):
    assert decode_text(text.encode(), "a.txt", language) == text


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("text", ["No.", "Hello", "1|Yes\n", "1|Привет\n", "1|你好\n", "a: 1\n"])
def test_wide_unicode_with_no_mark(text, encoding):
    assert decode_text(text.encode(encoding), "a.txt") == text


@pytest.mark.parametrize("language", ["en", "ru", "ja"])
def test_what_is_no_text_is_refused_by_name(language):
    write_clip(Path("a.wav"), "ab")
    for data in (
        Path("a.wav").read_bytes(),
        bytes(64),
        b"\0\0\0\x18ftypM4A \0\0\2\0",
        b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
    ):
        with pytest.raises(UserError, match=r"a\.txt, line \d+: this is not"):
            decode_text(data, "a.txt", language)


def test_help_does_not_import_the_decoder():
    command = [sys.executable, "-X", "importtime", "-m", "svc", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "click" in imports and "charset_normalizer" not in imports


def test_a_spreadsheets_corpus_trains_and_keeps_its_speakers_names():
    table = [("id", "speaker", "text"), ("1", "no", "ab, c."), ("2", "007", "cb é."), ("3", "AC/DC", "ba.")]
    for clip, _, _ in table[1:]:
        write_clip(Path("d", f"{clip}.wav"), "abc")
    Path("d/metadata.csv").write_bytes(saved(table, ";").encode("cp1252"))
    svc("train", "d", "-c", TTS, "--max-steps", 1)
    info = find_model(Path("logs/d")).info
    assert [speaker.name for speaker in info.speakers] == ["007", "AC/DC", "no"] and "\u0301" in info.symbol_ids
    assert [info.speaker_number(name) for name in ("007", "no", "1")] == [0, 2, 1]


@pytest.mark.parametrize(
    ("key", "written", "expected"),
    [
        ("train.learning_rate", "1e-4", 1e-4),
        ("train.learning_rate", "2E-04", 2e-4),
        ("train.max_steps", "1e5", 100_000),
        ("train.max_steps", "10_000", 10_000),
        ("train.batch_size", "010", 10),
        ("train.seed", "009", 9),
        ("train.warmup_steps", "1e3", 1000),
        ("text.language", "no", "no"),
        ("data.alignments", "007", "007"),
        ("train.init_from", "2024-01-02", "2024-01-02"),
        ("content.encoder", "1.10", "1.10"),
        ("data.alignments", "null", None),
        ("ipu.optimizer_on_chip", "no", False),
    ],
)
@pytest.mark.parametrize("indent", ["  ", "\t", "\xa0\xa0"])
def test_values_mean_what_they_look_like(key, written, expected, indent):
    section, name = key.split(".")
    Path("a.yaml").write_text(f"{section}:\n{indent}{name}:{indent}{written}\t\n", "utf-8")
    for config in (load_config("a.yaml"), load_config(settings=[f"{key}={written}"])):
        assert getattr(getattr(config, section), name) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train:\n  max_minutes: 1:30\n", "line 2: 1:30 is not a plain number"),
        ("train:\n  learning_rate: 0,001\n", "train.learning_rate is '0,001'"),
        ("train:\n  seed: 1\n\x7f", "line 3: special characters"),
    ],
)
def test_a_value_that_could_mean_two_things_is_refused(text, message):
    Path("a.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        load_config("a.yaml")
