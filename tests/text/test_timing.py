import numpy as np
import pytest
from helpers import reference

from svc.config.schema import TextConfig
from svc.data.alignments import read_alignment
from svc.text.sentences import read_sentences
from svc.text.symbols import tokens
from svc.text.timing import Interval, time_tokens


def test_an_aligners_own_phones_and_pauses_land_on_our_symbols():
    phones = [
        (0.1, 0.2, "SH"),
        (0.2, 0.4, "AW1"),
        (0.4, 0.5, "T"),
        (0.5, 0.8, "sp"),
        (0.8, 0.9, "M"),
        (0.9, 1.0, "IY1"),
    ]
    timing = time_tokens(list("^ʃ\u02c8aʊt, mi\u02d0$"), [Interval(*phone) for phone in phones], [])
    assert timing.ends == pytest.approx([0.1, 0.2, 0.2, 0.3, 0.4, 0.5, 0.8, 0.8, 0.9, 1, 1, 1])
    assert timing.agreement == 1


def test_letters_of_another_script_pair_up_by_their_vowels():
    phones = [Interval(place / 10, (place + 1) / 10, phone) for place, phone in enumerate("doska")]
    timing = time_tokens(list("^доска$"), phones, [])
    assert timing.ends == pytest.approx([0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.5]) and timing.agreement > 0.9


@pytest.mark.parametrize("symbols", ["espeak", "characters"])
def test_real_alignments_fit_their_own_text_and_no_other(symbols):
    folder = reference("data", "textgrids")
    texts = dict(line.split("|") for line in (folder / "metadata.csv").read_text("utf-8").splitlines())
    for name in texts:
        alignment = read_alignment(folder / f"{name}.TextGrid")
        for other, text in texts.items():
            spelled = tokens(" ".join(read_sentences(text, TextConfig(symbols=symbols))), blanks=False)
            timing = time_tokens(spelled, alignment.phones, alignment.words)
            assert (timing.agreement >= 0.4) == (other == name), (name, other, timing.agreement)
            if other == name:
                starts = [word.start for word in alignment.words if word.label]
                gaps = [end for token, end in zip(spelled, timing.ends) if token == " "]
                assert np.mean([np.isclose(starts, gap).any() for gap in gaps]) >= 0.9
