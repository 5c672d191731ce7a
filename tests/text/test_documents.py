import re
from pathlib import Path

import pytest
from books import write_epub

from svc import limits
from svc.errors import UserError
from svc.text.documents.blocks import HEADING, ITEM, PARAGRAPH, SCENE, Cue, Style
from svc.text.documents.opening import open_document, read_source


def opened(name, content=None, language="en"):
    if content is not None:
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return open_document(read_source(Path(name)), language, file=Path(name))


def texts(text):
    return [" ".join(block.text.split()) for block in open_document(text, "en").blocks]


@pytest.mark.parametrize(
    ("markdown", "blocks"),
    [
        ("---\ntitle: A\ntags: [b]\n---\n# One\nIt is[^1] so.\n\n[^1]: Truly.", ["One.", "It is so.", "Truly."]),
        ("---\nIt was late.\n\n---\nWe left.", ["It was late.", "We left."]),
        ("a|b\n-|-\nc|d|e|*f*", ["a, b.", "c, d, e, f."]),
        ("```Dear Ann,\nhello\n```", ["Dear Ann,", "hello."]),
        ("```python\nx = 1\n```", ["x = 1."]),
        ("See [this][1] and [that](b.html).\n\n[1]: https://example.com/a", ["See this and that."]),
        ("Use items[0](x) or <name> in <title> tags", ["Use items[0](x) or <name> in <title> tags"]),
        ("A<br>b <!-- not this --> c &amp; `<b>`", ["A b c & <b>"]),
        ("3. a\n7. b", ["3, a.", "7, b."]),
        (">5 came\n\n> A quote", [">5 came", "A quote"]),
        (r"Open C:\*.txt on \\host", [r"Open C:\*.txt on \\host"]),
        ("It is ~~ten~~ five", ["It is five"]),
        ("[John]: yes/no\n\n# of items", ["[John]: yes/no", "# of items"]),
        ('<video src="a" controls><source src="b"></video>Hi', ["Hi"]),
        ("log<sub>2</sub>8, 2<sup>n</sup>, $19<sup>99</sup>", ["log 2 8, 2^n, $19.99"]),
        ("1<sup>1</sup>&frasl;<sub>2</sub>", ["1 1⁄2"]),
        ("<html><math><mfrac><mn>1</mn><mn>2</mn></mfrac></math>", ["1/2"]),
        ('<html><h1 class="pagebreak">II</h1><p><![if !x]>1.<![endif]> Go', ["II.", "1. Go"]),
        ("<html><!--[if IE]>Old<![endif]-->New", ["New"]),
        ("<html><ol reversed><li>a</li><li>b</li></ol><ol type=a><li>c<li>d", ["2, a.", "1, b.", "A, c.", "B, d."]),
        ("WEBVTT\n\n00:01.000 --> 00:02.000\nFile --> Save", ["File → Save"]),
        ('<speak>a<break strength="none"/>b&nbsp;< 5 <prosody rate="slow">.5</prosody></speak>', ["a b < 5,", ".5"]),
    ],
)
def test_markup_gives_its_words_and_only_those(markdown, blocks):
    assert texts(markdown) == blocks


def test_what_markdown_leaves_out_is_reported():
    notes = open_document("---\ntitle: A\n---\nIt is ~~ten~~ five", "en").notes
    assert notes == ["The front matter was left out.", "Text that is struck through was left out."]


@pytest.mark.parametrize(
    "nest",
    [
        lambda n: "  " * n + f"- w{n}\n",
        lambda n: "> " * n + f"w{n}\n\n",
        lambda n: "- " * n + f"w{n}\n\n",
        lambda n: "1. " * n + f"w{n}\n\n",
        lambda n: "<html>" * (n == 0) + "<div><ul><li>" * 9 + f"w{n} ",
    ],
)
def test_no_word_is_lost_in_deep_nesting(nest):
    assert re.findall(r"w\d+", " ".join(texts("".join(map(nest, range(150)))))) == [f"w{n}" for n in range(150)]


def test_each_kind_of_break_has_its_pause():
    blocks = open_document(
        "# T\nOne.\n\nTwo.\n\n* * *\n\nThree:\n- a\n- b\n\n⁂\n\nFour.\n\nCHAPTER II\n\nFive.", "en"
    ).blocks
    assert [block.pause for block in blocks] == [0, HEADING, PARAGRAPH, SCENE, PARAGRAPH, ITEM, SCENE, HEADING, HEADING]
    assert 0 < ITEM < PARAGRAPH < HEADING < SCENE


def test_a_long_line_is_a_paragraph_and_a_wrapped_one_is_not():
    long = "word " * 30 + "end."
    assert texts(f"{long}\nNext one.\nSame one.") == [long, "Next one. Same one."]


PAGE = """<!DOCTYPE html><html><head><meta charset="windows-1251"><title>Tab</title><style>p {}</style></head><body>
<nav><a href="/">Home</a></nav><script>let a = "<p>no</p>"</script>
<h1>Да</h1><p>One <b>bold</b>ly<sup><a href="#n">1</a></sup>
and 10<sup>3</sup>, the 1<sup>st</sup>.<p hidden>Unseen</p><p>Two&nbsp;<img alt="cats"><span class="pagenum">[12]</span>
<ol start="4"><li>a<li>b</ol><table><tr><th>c<th>d<tr><td>e<td><td>f</table><pre>g
h</pre>"""


def test_html_is_read_in_order_without_what_is_not_shown():
    blocks = [" ".join(block.text.split()) for block in opened("page.html", PAGE.encode("cp1251")).blocks]
    assert blocks == ["Да.", "One boldly and 10³, the 1st.", "Two cats", "4, a.", "5, b.", "c, d.", "e, f.", "g.", "h."]
    assert texts(PAGE) == blocks


SUBRIP = "1\n00:00:01,500 --> 00:00:03,000\n{\\an8}<i>One</i> &amp;\n2 < 3\n\n"
SUBRIP += "2\n01:00:04,000 --> 01:00:05,250\n- Hi.\n- Yes?\n"
WEBVTT = """WEBVTT - a title

NOTE not this

STYLE
::cue { color: red }

first
00:01.500 --> 00:03.000 line:0 align:start
<v Ann><c.loud>One</c> &amp;
2 &lt; 3

NOTE nor this

01:00:04.000 --> 01:00:05.250
- Hi.
- Yes?
"""


@pytest.mark.parametrize(
    "content",
    [
        SUBRIP,
        WEBVTT,
        SUBRIP.replace("\n", "\r\n").encode("utf-16"),
        ("\ufeff" + WEBVTT).replace("\n", "\r\n"),
        SUBRIP.replace(",500", ".5").replace("\n\n", "\n"),
        re.sub(r"(?m)^\d\n", "", SUBRIP.replace("00:00:0", "00:0")),
        "\n\n".join(reversed(SUBRIP.strip().split("\n\n"))),
    ],
)
@pytest.mark.parametrize("name", ["a.srt", "a.txt"])
def test_subtitles_give_their_words_and_times_however_they_were_saved(name, content):
    found = [(block.cue, block.text) for block in opened(name, content).blocks]
    assert found == [(Cue(1.5, 3), "One & 2 < 3"), (Cue(3604, 3605.25), "Hi. Yes?")]


def test_rolling_captions_are_said_once_and_a_real_repeat_twice():
    rolling = "WEBVTT\n\n00:01.000 --> 00:02.000\n \nso<00:00:01.500><c> now</c>\n\n00:02.000 --> 00:02.010\nso now\n\n"
    assert " ".join(texts(rolling + "00:02.010 --> 00:04.000\nso now\nwe go")).split() == ["so", "now", "we", "go"]
    assert texts("WEBVTT\n\n00:01.000 --> 00:02.000\nNo!\n\n00:02.000 --> 00:03.000\nNo!") == ["No!", "No!"]


def test_ssml_gives_words_silences_and_styles():
    document = open_document(
        """<?xml version="1.0"?><speak xmlns="http://www.w3.org/2001/10/synthesis" xml:lang="en-US">
        <p><sub alias="web">WWW</sub> & <phoneme alphabet="ipa" ph="tə.mɑː">tomah</phoneme>.</p><break time="1.5s"/>
        It is <prosody rate="50%" pitch="+2st" volume="-6dB">very <prosody rate="+20%">slow</prosody></prosody>.
        <voice name="bass"><amazon:effect name="whispered">Hush</amazon:effect> <emphasis>now</emphasis>.</voice>
        <break time="200ms"/><break strength="weak"/></speak>""",
        "en",
    )
    assert [(block.text, block.silence, block.style) for block in document.blocks] == [
        ("web & [[təmɑː]].", None, Style()),
        ("It is,", 1.5, Style()),
        ("very,", 0, Style(0.5, -6, 2)),
        ("slow.", 0, Style(0.6, -6, 2)),
        ("Hush now.", None, Style(speaker="bass")),
        ("", 0.45, Style(speaker="bass")),
    ]
    assert document.notes[0].endswith("<amazon-effect>, <emphasis>.")


@pytest.mark.parametrize(
    ("attributes", "written", "said"),
    [
        ('"characters"', "ab1", "A, B, 1,"),
        ('"digits"', "1984", "1, 9, 8, 4,"),
        ('"cardinal"', "1984", "one thousand nine hundred and eighty four"),
        ('"ordinal"', "2", "second"),
        ('"telephone"', "12-30", "one two, three zero"),
        ('"date" format="dmy"', "3/4/2020", "April third, 2020"),
        ('"date" format="md"', "3/4", "March fourth"),
    ],
)
def test_say_as(attributes, written, said):
    assert texts(f"<say-as interpret-as={attributes}>{written}</say-as>") == [said]


PAGES = {
    "z cover.xhtml": "<p>A Book</p>",
    "b.xhtml": '<h1>Part</h1><h2 id="one">One</h2><p>First.</p><h2><a id="two"/>Two</h2><p>Second,</p>',
    "a.xhtml": "<p>and more.</p>",
    "c.xhtml": '<h2>Three</h2><p>Third.</p><h3 id="s">Section</h3>',
}
NAV = """<li><a href="b.xhtml">Part</a><ol><li><a href="b.xhtml#one">One</a></li><li><a href="b.xhtml#two">Two</a></li>
<li><a href="c.xhtml">Three</a><ol><li><a href="c.xhtml#s">Section</a></li></ol></li></ol></li>"""
NCX = re.sub(
    r'<li><a href="(.*?)">(.*?)</a>', r'<navPoint><navLabel><text>\2</text></navLabel><content src="\1"/>', NAV
)
NCX = re.sub("</?ol>", "", NCX).replace("</li>", "</navPoint>")


@pytest.mark.parametrize("contents", [NAV, NCX])
def test_a_book_is_cut_where_its_contents_say(contents):
    chapters = opened(write_epub("a.epub", PAGES, contents)).chapters
    assert [(title, " ".join(block.text for block in blocks)) for title, blocks in chapters] == [
        ("A Book", "A Book"),
        ("Part", "Part."),
        ("One", "One. First."),
        ("Two", "Two. Second, and more."),
        ("Three", "Three. Third. Section."),
    ]


def test_a_book_with_no_contents_is_cut_at_its_files():
    assert [each.title for each in opened(write_epub("a.epub", PAGES)).chapters] == [
        "A Book",
        "Part.",
        "and more.",
        "Three.",
    ]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"OPS/a.xhtml": None}, "lacks its part OPS/a.xhtml"),
        ({"META-INF/container.xml": None}, "not an EPUB"),
        ({"OPS/book.opf": "<package>"}, "OPS/book.opf in a.epub is not valid XML"),
        ({"META-INF/encryption.xml": '<e><CipherReference URI="OPS/a.xhtml"/></e>'}, "locked with DRM"),
        ({"OPS/a.xhtml": " " * 5000}, "has over 0 MB of text"),
    ],
)
def test_a_faulty_book_is_named(more, message, monkeypatch):
    monkeypatch.setattr(limits, "BOOK_TEXT_BYTES", 4000)
    with pytest.raises(UserError, match=message):
        opened(write_epub("a.epub", PAGES, more=more))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.epub", b"PK\3\4 cut", "a.epub is a damaged EPUB"),
        ("a.srt", SUBRIP.replace("04,000 -->", "04,000 ->"), "line 7: these are not the times of a cue"),
        ("a.vtt", WEBVTT.replace("05.250", "x"), "line 15: these are not the times of a cue"),
        ("a.srt", "Hello\n\n" + SUBRIP, "line 1: this belongs to no cue"),
        ("a.vtt", WEBVTT.replace("- Hi.\n", "- Hi.\n\n"), "line 18: this belongs to no cue"),
        ("a.srt", "", "has no subtitles"),
        ("a.srt", SUBRIP.replace("01:00", "99:00"), "after 12 hours"),
        ("a.ssml", "<speak>a<p></speak>", "not valid XML .mismatched tag: line 1"),
        ("a.xml", '<!DOCTYPE speak [<!ENTITY a "b">]><speak>&a;</speak>', "declares entities"),
        ("a.txt", 'a <break time="soon"/>', "has a break of 'soon'"),
        ("a.txt", 'a <break time="400s"/><break time="400s"/>', "up to 600 s in a row"),
        ("a.txt", '<prosody rate="0%">a</prosody>', "has a rate of '0%'"),
        ("a.ssml", "<s>" * 99 + "</s>" * 99, "nested over 32 deep"),
        ("a.pdf", "%PDF-1.4", "is a PDF"),
        ("a.mid", "MThd", "is a score"),
    ],
)
def test_a_file_that_cannot_be_read_is_named(name, content, message):
    with pytest.raises(UserError, match=message):
        opened(name, content)
