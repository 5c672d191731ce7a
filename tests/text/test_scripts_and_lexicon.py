from pathlib import Path

import pytest

from svc.config.schema import TextConfig
from svc.errors import UserError
from svc.text import espeak_process, scripts
from svc.text.lexicon import read_lexicon
from svc.text.sentences import Phonemiser, read_sentences


def said(text, language="en-us", lexicon=None):
    phonemiser = Phonemiser(TextConfig(language=language), lexicon)
    phonemiser.require_readable([text], "It", "--language")
    return [each.symbols for each in phonemiser.sentences(text)], [*phonemiser.foreign, *phonemiser.unsaid]


@pytest.mark.parametrize(
    ("language", "text", "message"),
    [
        ("en-us", "Привет, как дела? OK", "mostly in Cyrillic letters.*--language, such as ru"),
        ("en-us", "Καλημέρα", "Greek letters.*such as el"),
        ("de", "你好", "Chinese characters.*such as cmn"),
        ("en-us", "今日は元気です", "Japanese kana.*such as ja"),
        ("ru", "This is a sentence in English.", "Latin letters.*such as en"),
        ("ja", "こんにちは、みなさんと世界", "has kanji"),
        ("en-us", "សួស្តី", "No language of espeak-ng"),
    ],
)
def test_a_text_in_another_script_is_refused(language, text, message):
    with pytest.raises(UserError, match=message):
        said(text, language)


@pytest.mark.parametrize(
    ("language", "text", "plain", "left_out"),
    [
        ("en-us", "He said спасибо and left 😀.", "He said and left.", ["спасибо", "😀"]),
        ("en-us", "We use中文here, and π.", "We use here, and pi.", ["中文"]),
        ("ru", "Купи iPhone 你好", "Купи iPhone", ["你好"]),
        ("fr-fr", "si x < y", "si x y", ["<"]),
        ("de", "wenn x != y", "wenn x ist nicht gleich y", []),
    ],
)
def test_a_stray_word_or_sign_is_left_out_and_reported(language, text, plain, left_out):
    assert said(text, language) == (read_sentences(plain, TextConfig(language=language), raw=True), left_out)


def test_espeak_reads_each_script_that_is_listed_for_a_language():
    """It names a letter that it cannot read, so a word of three letters would be as long as three words."""
    words = "CYRILLIC мама GREEK μαμα ARABIC ماما HEBREW שלום DEVANAGARI मामा BENGALI মামা GUJARATI મામા GURMUKHI ਮਾਮਾ"
    words += " ORIYA ମାମା TAMIL மாமா TELUGU మామా KANNADA ಮಾಮಾ MALAYALAM മാമാ SINHALA මාමා MYANMAR မမ THAI มามา"
    words += " GEORGIAN მამა ARMENIAN մամա ETHIOPIC ማማ HANGUL 마마 KANA まま CJK 你好"
    examples = dict(zip(words.split()[::2], words.split()[1::2]))
    pairs = [(language, examples[script]) for script, languages in scripts._LANGUAGES.items() for language in languages]
    assert [pair for pair in pairs if len(espeak_process.clauses(pair[1], pair[0])[0].phonemes) > 14] == []
    assert len(espeak_process.clauses("мама", "en-us")[0].phonemes) > 14


@pytest.mark.parametrize(("language", "text"), [("ja", "私はねこです"), ("en-us", "He said спасибо to all of us.")])
def test_a_transcript_may_lose_no_word(language, text):
    with pytest.raises(scripts.Unreadable):
        read_sentences(text, TextConfig(language=language))


def lexicon_of(text, encoding="utf-8"):
    Path("names.txt").write_text(text, encoding)
    return read_lexicon(Path("names.txt"), "en")


@pytest.mark.parametrize("between", [" ", "\t", " = ", "=", ": ", ",", ";", " | ", " -> ", " - "])
@pytest.mark.parametrize("written", ["[[ʃɪvˈɔːn]]", "/ʃɪvˈɔːn/", "ʃɪvˈɔːn"])
def test_a_lexicon_is_read_however_it_was_typed(between, written):
    lexicon = lexicon_of(f"# names\n\nSiobhan{between}{written}\nNguyen{between}noo win\n", "utf-16")
    assert lexicon.applied("Siobhan Nguyen.") == "[[ʃɪvˈɔːn]] noo win."


def test_a_lexicons_word_may_hold_a_comma_and_its_line_a_note():
    lexicon = lexicon_of("Washington, D.C. = dee see\nAnn\tahn\tIrish\nBo = boh  # my friend")
    assert lexicon.applied("Washington, Ann'd, Bo, Washington, D.C.") == "Washington, ahn'd, boh, dee see"


def test_a_lexicon_replaces_whole_words_and_the_longest_first():
    lexicon = lexicon_of(
        "Nice = neess\nsql = sequel\nsql server = the server\nDon = dawn\nC++ = see plus plus\n東京 = とうきょう"
    )
    text = "Nice, NICE, nice, Nicely; SQL  Server, SQL; Don's, Don't; C++, [[Don]], 東京へ"
    assert (
        lexicon.applied(text)
        == "neess, neess, nice, Nicely; the server, sequel; dawn's, Don't; see plus plus, [[Don]], とうきょうへ"
    )
    assert said("東京へ", "ja", lexicon) == said("とうきょうへ", "ja")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a b\nAnn", "line 2: this is not"),
        ("a [[b", "line 1"),
        ("New York noo york", "line 1"),
        ("a b\na c", "listed already"),
    ],
)
def test_a_faulty_lexicon_is_named(text, message):
    with pytest.raises(UserError, match=message):
        lexicon_of(text)
