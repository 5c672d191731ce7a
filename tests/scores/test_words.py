import pytest

from svc import UserError
from svc.config.schema import TextConfig
from svc.scores.fitting import with_text
from svc.scores.parts import Lyric, Note, Part
from svc.scores.song import song_of
from svc.scores.syllables import Pronouncer
from svc.text.symbols import Symbols


def pronouncer(language="en-us"):
    return Pronouncer(TextConfig(language=language), Symbols({chr(code): [0] for code in range(32, 0x1E00)}))


def melody(count, rests=()):
    starts = [number + sum(number >= rest for rest in rests) / 2 for number in range(count)]
    return Part("", [Note(start, start + 1, 60) for start in starts])


def sung(part, text=None, language="en-us"):
    """List the vowel of each syllable, and how many notes it has."""
    pronounce = pronouncer(language)
    song = song_of(with_text(part, text, pronounce) if text else part, pronounce)
    vowels = ["".join(each.symbols[x.vowel : x.coda]) for each in song.sentences for x in each.syllables]
    return " ".join(vowels[each.syllable] + "_" * (len(each.notes) - 1) for each in song.lines[0])


@pytest.mark.parametrize(
    "text, notes, vowels",
    [
        ("Twinkle, a star", 4, "ɪ ə ɐ ɑː"),
        ("I love _ _ you", 5, "aɪ ʌ__ uː"),
        ("A-maz_-ing", 4, "ɐ eɪ_ ɪ"),
        ("fire here", 2, "aɪɚ ɪ"),
        ("fi-re", 2, "aɪ ɚ"),
        ("lo-o-ove", 3, "ʌ__"),
        ("Glo-o-o-ri-a", 5, "ɔː__ iʲ ə"),
        ("1. Hello - goodbye", 4, "ə oʊ ʊ aɪ"),
        ("hold_on oh-oh", 5, "oʊ_ ɔ oʊ oʊ"),
        ("[[hɛvn]] ONLY", 3, "ɛ oʊ i"),
    ],
)
def test_a_text_is_fitted_a_syllable_to_a_note(text, notes, vowels):
    assert sung(melody(notes), text) == vowels


@pytest.mark.parametrize(
    "language, text, count",
    [("de", "Freude, schöner Götterfunken", 8), ("fr", "Au clair de la lune", 5), ("ru", "в поле берёза", 5)],
)
def test_other_languages(language, text, count):
    assert len(sung(melody(count), text, language).split()) == count


def test_a_word_split_across_notes_is_pronounced_whole():
    lyrics = Lyric("wo", True), Lyric("men"), Lyric("heaven")
    part = Part("", [note._replace(lyric=lyric) for note, lyric in zip(melody(3).notes, lyrics)])
    assert sung(part) in ("ɪ ɪ ɛ", "ɪ ᵻ ɛ")


def test_a_word_on_one_note_takes_the_free_notes_after_it():
    part = melody(4)
    part.notes[0] = part.notes[0]._replace(lyric=Lyric("amazing"))
    assert sung(part) == "ɐ eɪ ɪ_"


def test_no_words_are_la_and_a_slur_holds_a_syllable():
    part = melody(3)
    part.notes[1] = part.notes[1]._replace(is_slurred=True)
    assert [sung(part), sung(part, "go on"), sung(part, "go on up")] == ["ɑ_ ɑ", "oʊ_ ɔ", "oʊ ɔ ʌ"]


def test_a_text_that_does_not_fit_says_where():
    with pytest.raises(
        UserError, match=r'7 syllables.* 6 notes.*rest at 3.0 s falls inside line 1, at "four".*"sleep" in'
    ):
        sung(melody(6, [3]), "one two three four\nwe all sleep")
    with pytest.raises(UserError, match=r'words run out after "two", at 2.0 s'):
        sung(melody(3), "one two")


def test_another_script_is_not_spelled_out():
    with pytest.raises(UserError, match="cannot be read in en"):
        sung(melody(1), "ど")
