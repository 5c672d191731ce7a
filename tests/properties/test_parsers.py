"""Each parser reads back what another program wrote, and refuses by name, or reads soundly, whatever else it gets.

docs/development.md says how to fuzz with these.
"""

import csv
import json
import math
import struct
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx
import pytest
import so_vits_files
import yaml
from audio_forms import by_ffmpeg, by_libsndfile, chord, with_sizes
from helpers import TINY, with_checksum
from hypothesis import example, given, strategies as st
from mutations import altered, read_or_refused, spoiled
from praatio import textgrid
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from tone_speech import SHARDS

from svc.audio.reading import AudioFile
from svc.checkpoint.model_file import ModelFile
from svc.config import load_config
from svc.config.load import dump_config, preset_text
from svc.config.schema import TextConfig
from svc.data.alignments import Alignment, read_alignment, write_textgrid
from svc.data.light_speed import find_shards
from svc.data.metadata import read_metadata
from svc.data.speech_corpus import find_speech
from svc.data.tfrecord import read_records
from svc.importers.opening import open_model
from svc.importers.so_vits.config_json import ConfigJson
from svc.text.scripts import Unreadable
from svc.text.sentences import read_sentences, split_long_sentence
from svc.text.symbols import Symbols, tokens
from svc.text.timing import Interval, time_tokens
from svc.utils.text_files import decode_text

PROSE = st.text(
    st.sampled_from("ab ,;\"'é声") | st.characters(categories=["L", "N", "P"], exclude_characters="|"), min_size=1
)
CELLS = PROSE.map(str.strip).filter(bool)
STORED = Path(__file__).parents[1] / "stored"


def written(name, data):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(data if isinstance(data, bytes) else json.dumps(data).encode())
    return Path(name)


@given(
    st.lists(st.tuples(st.from_regex(r"[a-z0-9_.]{1,8}", fullmatch=True), CELLS, CELLS), min_size=1, max_size=5),
    st.sampled_from("\t,;"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_table_from_the_csv_module(rows, separator, quoting, encoding):
    with open("metadata.csv", "w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=separator, quoting=quoting).writerows([("id", "text", "speaker"), *rows])
    assert [row[1:] for row in read_metadata(Path("metadata.csv"))] == rows


@given(
    st.text(st.characters(exclude_categories=["Cc", "Cs"], exclude_characters="\ufeff")), st.sampled_from(["en", "ja"])
)
def test_text_in_utf8(text, language):
    assert decode_text(text.encode(), "a.txt", language) == text


TABLES = [b"1|One.\nwavs/2.wav|Two, too.\n", b'Title\nid;speaker;text\n1;a;"x;""y"""\n2;b;z\n', b"1,a,One.\n2,a,Two.\n"]


@given(st.one_of(map(spoiled, TABLES)))
def test_table_spoiled(data):
    recordings = {written(f"d/{name}.wav", b"") for name in "12"}
    written("d/metadata.csv", data)
    if corpus := read_or_refused(lambda: find_speech(Path("d"), load_config("tts")), "metadata.csv"):
        assert set(corpus.transcripts) == set(corpus.files()) <= recordings
        assert all(each.text.strip() for each in corpus.transcripts.values())


@given(
    st.lists(st.tuples(st.integers(1, 5000), CELLS), min_size=1, max_size=6),
    st.sampled_from(["long_textgrid", "short_textgrid", "json"]),
)
def test_alignment_from_praatio(phones, form):
    edges = np.cumsum([0, *(length for length, _ in phones)]) / 1000
    entries = [(float(start), float(end), label) for start, end, (_, label) in zip(edges, edges[1:], phones)]
    grid, path = textgrid.Textgrid(), Path("a.json" if form == "json" else "a.TextGrid")
    grid.addTier(textgrid.IntervalTier("phones", entries))
    grid.save(str(path), form, includeBlankSpaces=True)
    assert read_alignment(path) == (edges[-1], entries, [])


def assert_times_a_text(alignment):
    if alignment:
        timing = time_tokens(tokens(list("ab c."), blanks=False), alignment.phones, alignment.words)
        assert (np.diff(timing.ends) >= 0).all() and timing.ends[-1] <= alignment.seconds + 0.01
        assert math.isfinite(alignment.seconds) and 0 <= timing.agreement <= 1


PHONES = [Interval(0, 0.5, "AA1"), Interval(0.5, 0.75, 'b"'), Interval(0.75, 1, "k")]


@given(st.data())
def test_alignment_textgrid_spoiled(data):
    write_textgrid(Path("a.TextGrid"), Alignment(1, PHONES, PHONES))
    path = written("a.TextGrid", data.draw(spoiled(Path("a.TextGrid").read_bytes())))
    assert_times_a_text(read_or_refused(lambda: read_alignment(path), "a.TextGrid"))


TIER = {"type": "interval", "entries": [list(phone) for phone in PHONES]}
MFA = {"start": 0, "end": 1, "tiers": {"words": json.loads(json.dumps(TIER)), "phones": TIER}}


@given(altered(MFA) | spoiled(json.dumps(MFA).encode()))
def test_alignment_json_spoiled(data):
    assert_times_a_text(read_or_refused(lambda: read_alignment(written("a.json", data)), "a.json"))


@given(st.floats(1e-12, 1e3), st.sampled_from(["{!r}", "{:.17e}", "{:.17E}"]), st.integers(1, 10**9), CELLS)
def test_yaml_from_pyyaml(rate, form, steps, folder):
    text = f"loss: {{mel: {form.format(rate)}}}\n"
    text += yaml.safe_dump({"train": {"max_steps": steps}, "data": {"alignments": folder}}, allow_unicode=True)
    config = load_config(written("a.yaml", text.encode()))
    assert (config.loss.mel, config.train.max_steps, config.data.alignments) == (rate, steps, folder)


SETTINGS = [TINY.read_bytes(), *(preset_text(name).encode() for name in ("tts", "sing-istft", "ipu"))]
TREES = [yaml.safe_load(dump_config(load_config(name))) for name in ("sing-fast", "tts", "sing-istft")]


@given(st.one_of(*map(spoiled, SETTINGS), *(altered(tree).map(lambda x: yaml.dump(x).encode()) for tree in TREES)))
def test_yaml_spoiled(data):
    if config := read_or_refused(lambda: load_config(written("a.yaml", data)), ""):  # it may name what it extends
        assert load_config(written("b.yaml", dump_config(config).encode())) == config


def framed(record):
    return with_checksum(struct.pack("<Q", len(record))) + with_checksum(record)


@given(st.lists(st.binary(max_size=300), max_size=4))
def test_shard_records_from_tensorboard(records):
    from tensorboard.summary.writer.record_writer import RecordWriter

    with open("a.tfrecords", "wb") as file:
        for record in records:
            RecordWriter(file).write(record)
    assert list(read_records(Path("a.tfrecords"))) == records


RECORD = next(read_records(SHARDS / "test" / "part_000.tfrecords"))


@given(st.data(), st.sampled_from([b"wav", b"phone_idx", b"phone_duration"]), st.booleans())
def test_shard_spoiled(data, feature, mend_checksums):
    start = RECORD.index(feature)
    near = data.draw(spoiled(RECORD[start : start + 80]))
    record = (
        framed(RECORD[:start] + near + RECORD[start + 80 :])
        if mend_checksums
        else data.draw(spoiled(framed(RECORD), 16))
    )
    path = written("a.tfrecords", record)
    for samples, phones, ends in read_or_refused(lambda: list(find_shards(SHARDS).records(path)), path.name) or []:
        assert mend_checksums or record.startswith(framed(RECORD))
        assert np.isfinite(samples).all() and len(phones) == len(ends) and (np.diff(np.r_[0, ends]) >= 0).all()


SOUND = chord(16000, 0.3)
RECORDINGS = [
    *(
        by_libsndfile(np.stack([SOUND, -SOUND], 1), 16000, kind)
        for kind in ("WAV", "RF64", "AIFF", "FLAC", "OGG", "MP3")
    ),
    by_libsndfile(SOUND, 16000, "WAVEX", "FLOAT"),
    with_sizes(by_libsndfile(SOUND, 16000), 0, 0),
    by_ffmpeg(SOUND, 16000, "ipod", "aac"),
    by_ffmpeg(SOUND, 16000, "adts", "aac"),
]


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@given(st.one_of(spoiled(data, 120) for data in RECORDINGS))
def test_audio_spoiled(data):
    if blocks := read_or_refused(lambda: list(AudioFile(written("a.wav", data), 22050)), "a.wav"):
        samples = np.concatenate(blocks)
        assert len(samples) and samples.dtype == np.float32 and np.abs(samples).max() < 3


@given(
    st.data(),
    st.sampled_from(
        [path for run in ("*/run", "text*/tts") for path in STORED.glob(f"{run}/checkpoints/*.safetensors")]
    ),
)
def test_model_header_altered(data, good):
    with safe_open(str(good), "pt") as file:
        header = json.loads(file.metadata()["svc"])
    text = data.draw(
        altered(header).map(json.dumps) | spoiled(json.dumps(header).encode()).map(lambda x: x.decode("latin-1"))
    )
    Path("v.safetensors").unlink(missing_ok=True)
    save_file(weights := load_file(good), "v.safetensors", {"svc": text})
    if voice := read_or_refused(lambda: ModelFile(Path("v.safetensors")).voice(), "v.safetensors"):
        loaded = voice.generator.state_dict()
        assert all(value.equal(loaded[name[10:]]) for name, value in weights.items() if name.startswith("generator."))


@given(st.data())
def test_so_vits_config_altered(data):
    so_vits_files.write_json(Path("config.json"), so_vits_files.SMALL)
    good = Path("config.json").read_bytes()
    path = written("config.json", data.draw(altered(json.loads(good)) | spoiled(good)))
    if found := read_or_refused(lambda: (ConfigJson(path).config(), ConfigJson(path).speaker_names()), path.name):
        stated = json.loads(path.read_text("utf-8-sig", "replace"))
        assert found[0].audio.hop == int(stated["data"]["hop_length"]) and found[1]


CARD = {
    "audio": {"sample_rate": 22050},
    "espeak": {"voice": "en"},
    "inference": {"noise_scale": 0.6, "length_scale": 1, "noise_w": 0.8},
    "phoneme_id_map": {"_": [0], "^": [1], "$": [2], "a": [3]},
    "speaker_id_map": {"a": 0},
}


def small_graph():
    make = onnx.helper.make_node
    nodes = [
        make("Gather", ["sid", "input"], ["x"]),
        make("Identity", ["onnx::Conv_1"], ["same"]),
        make("Conv", ["x", "same", "dec.conv_pre.bias"], ["y"], strides=[1], dilations=[1]),
        make("Exp", ["onnx::Exp_2"], ["z"]),
    ]
    shapes = {"sid": (4, 2), "onnx::Conv_1": (2, 2, 1), "dec.conv_pre.bias": (2,), "onnx::Exp_2": (2, 1)}
    weights = [onnx.numpy_helper.from_array(np.ones(shape, "f"), name) for name, shape in shapes.items()]
    return onnx.helper.make_model(onnx.helper.make_graph(nodes, "g", [], [], weights)).SerializeToString()


@example(CARD, small_graph().replace(b"dec.conv_pre.bias", b"\xffec.conv_pre.bias"))
@given(st.just(CARD) | altered(CARD), spoiled(small_graph()))
def test_piper_voice_spoiled(card, graph):
    """The graph is only a piece of a voice, so no change to it can make it one."""
    written("v.onnx.json", card)
    assert read_or_refused(lambda: open_model(written("v.onnx", graph)), "v.onnx") is None


WORDS = st.sampled_from(
    ["Dr.", "$1,000.50", "1999", "2nd", "-3.5", "[[", "]]", "\n\n", ". ", "?", "…", " ", "é", "9" * 40]
)


@example("`", "espeak", "vi")
@example("Dr.. ", "espeak", "en-us")
@given(
    st.lists(WORDS | st.text(max_size=6), max_size=12).map("".join),
    st.sampled_from(["espeak", "characters"]),
    st.sampled_from(["en-us", "de", "ru", "vi", "cmn", "ar"]),
)
def test_text_of_any_kind(text, kind, language):
    settings = TextConfig(symbols=kind, language=language)

    def read():
        with suppress(Unreadable):  # in that language's script
            return read_sentences(text, settings)

    sentences = read_or_refused(read, "espeak-ng crashes on")
    assert not sentences or sentences == read_sentences(text, settings)
    for sentence in sentences or []:
        parts, symbols = list(split_long_sentence(sentence)), Symbols().including(Symbols().split(sentence))
        assert "".join(parts).replace(" ", "") == sentence.replace(" ", "") and max(map(len, parts)) <= 400
        assert max(symbols.encode(symbols.split(sentence), True)) < symbols.rows
