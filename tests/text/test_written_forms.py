import pytest

from svc.config.schema import TextConfig
from svc.text.sentences import read_sentences

FORMS = r"""
$40 | forty dollars
$5.50 | five dollars and fifty cents
$1, $0.99, £1.01 | one dollar, ninety-nine cents, one pound and one penny
€2.5 million | two point five million euros
$1,200.00 or $3bn or 40 € | one thousand two hundred dollars or three billion dollars or forty euros
a $40 ticket at $5/month | a forty dollar ticket at five dollars per month
It is $5-10, or -$3. | It is five to ten dollars, or minus three dollars.
A$60 or $5-$10 million | sixty Australian dollars or five to ten million dollars
It took <5 ms and ~$3. | It took less than five milliseconds and about three dollars.
5m people saw the 110m hurdles | five million people saw the one hundred and ten meters hurdles
1/4 tsp. salt, 2 Tbsp. (30 g) oil | one quarter teaspoon salt, two tablespoons (thirty grams) oil
1/3rd of a 9-in. pan for 1/2 an hour | one third of a nine inch pan for half an hour
It is rated 4/5. | It is rated four out of five.
It is due 3/4, not on 12/25. | It is due March fourth, not on December twenty-fifth.
2001-02-03T10:30:00Z | February third, two thousand and one at ten thirty UTC
the 1984 games, post-1945 | the nineteen eighty-four games, post nineteen forty-five
in 2023/24 | in twenty twenty-three to twenty-four
Call 911 or +44 20 7946. | Call nine one one or plus four four, two zero, seven nine four six.
Ann Lee\nAustin, TX 78701 | Ann Lee, Austin, TX seven eight seven zero one
Lee et al. (1999) cite Roe v. Wade. | Lee et al (nineteen ninety-nine) cite Roe versus Wade.
It is:\n\n42. | It is:\n\nforty-two.
~~~ The End ~~~\nIt was\nlate. | The End\n\nIt was late.
By 2030 sales hit $2T. | By twenty thirty sales hit two trillion dollars.
100s of 10 x 20 cm tins at 180ºC | hundreds of ten by twenty centimeters tins at one hundred and eighty degrees Celsius
Open Mon-Fri from Dec. on. | Open Monday to Friday from December on.
On Sunday St. Mary's opens. | On Sunday Saint Mary's opens.
John A. Smith | John Eigh Smith
I... I know. | I, I know.
$1984 | one thousand nine hundred and eighty-four dollars
8:00 | eight o'clock
7:05 | seven oh five
At 12:30, 14:00 and 23:59. | At twelve thirty, fourteen hundred and twenty-three fifty-nine.
Come at 8:00 a.m. on Monday or 7pm. We wait. | Come at eight AM on Monday or seven PM. We wait.
Open 9:00-5:30. | Open nine o'clock to five thirty.
I am 5 and I am here. | I am five and I am here.
12/29/2026 | December twenty-ninth, twenty twenty-six
On 3/4/1905 or 2001-02-03. | On March fourth, nineteen oh five or February third, two thousand and one.
29/12/2026 | the twenty-ninth of December, twenty twenty-six
Mon., Dec. 3, 1999 and 4 July | Monday, December third, nineteen ninety-nine and the fourth of July
Since Sept. 2020. | Since September twenty twenty.
in 1984 | in nineteen eighty-four
in 1066 and in 1900 | in ten sixty-six and in nineteen hundred
the 1990s, the '80s, 1914-18 | the nineteen nineties, the eighties, nineteen fourteen to eighteen
1234 people | one thousand two hundred and thirty-four people
20 km/h | twenty kilometers per hour
3 kWh | three kilowatt-hours
1 kg, 2.5 mg, 60 mph, 16GB | one kilogram, two point five milligrams, sixty miles per hour, sixteen gigabytes
It is -5°C at 9.8 m/s². | It is minus five degrees Celsius at nine point eight meters per second squared.
a 5 km walk over 30 m², 6 ft. wide | a five kilometer walk over thirty square meters, six feet wide
3-4 days at 5% | three to four days at five percent
1/2 cup, 2 3/4 lb, 1½ | one half cup, two and three quarters pounds, one and a half
Open 24/7 | Open twenty-four seven
Call 555-123-4567. | Call five five five, one two three, four five six seven.
No. 5 is #1, the 21st time. | Number five is number one, the twenty-first time.
Henry VIII | Henry the eighth
Queen Elizabeth I met Louis XIV's son. | Queen Elizabeth the first met Louis the fourteenth's son.
World War II, Part I, Rocky IV | World War two, Part one, Rocky four
Dr. Smith met Mrs. Lee on Baker St. today. | Doctor Smith met Missus Lee on Baker Street today.
St. John lives on Elm Dr. He is at 5th Ave. now. | Saint John lives on Elm Drive. He is at fifth Avenue now.
Prof. Fox vs. Acme Inc. in Mt. Hope, etc. Go. | Professor Fox versus Acme Incorporated in Mount Hope, et cetera. Go.
Wait... what? | Wait, what?
Well…no. So... Yes. | Well, no. So. Yes.
*very* **good** _indeed_ `now` | very good indeed now
# Notes\nBuy [this](https://example.com/a).* | Notes. Buy this.
Get:\n- milk\n* eggs\n• ham\nThen go. | Get:\n\nmilk. Eggs. Ham. Then go.
1. Wash\n2. Dry it\n   well | One, wash. Two, dry it well.
a|b\n-|-\nc|d | a, b. C, d.
"""
UNTOUCHED = [
    "Tell Henry I am late.",
    "The part I like is plan B. Tomorrow we go.",
    "After the War I went home.",
    "It was late when we met\nJohn at the door.",
    "She said no. Five came.",
    "It may rain in March, and a co-op's well-known size XL is C#.",
    "[Ann]: Hello there",
    "    An indented line.",
]


def read(text, raw=False, **settings):
    return read_sentences(text.replace("\\n", "\n"), TextConfig(**settings), raw)


@pytest.mark.parametrize("line", FORMS.strip().splitlines())
def test_a_written_form_has_the_phonemes_of_its_words(line):
    written, spoken = line.split(" | ")
    assert read(written) == read(spoken)
    if "AM" not in spoken:  # also against espeak-ng's own reading of those words
        assert read(written) == read(spoken.replace("-", " "), raw=True)


@pytest.mark.parametrize("text", UNTOUCHED)
def test_plain_prose_is_left_alone(text):
    assert read(text) == read(text, raw=True)


@pytest.mark.parametrize("text", ["J. K. Rowling met John F. Kennedy.", "The U.S. Army came at 5 p.m. Monday."])
def test_initials_end_no_sentence(text):
    assert len(read(text)) == 1 < len(read(text, raw=True))


@pytest.mark.parametrize(
    ("settings", "spoken"),
    [({"language": "en-gb"}, "the third of April"), ({"language": "en-gb", "day_first": False}, "March fourth")],
)
def test_the_order_of_a_date_follows_the_voice(settings, spoken):
    assert read("3/4/2020", **settings) == read(f"{spoken}, twenty twenty", **settings)


@pytest.mark.parametrize(
    ("language", "written", "plain"),
    [
        ("de", "# Titel\n- *Moment*... was? $40", "Titel. Moment, was? 40 $."),
        ("de", "3. Oktober war es.", "3. Oktober war es."),
        ("cmn", "你好\uff0c再见", "你好, 再见"),
    ],
)
def test_other_languages_get_their_marks_and_numbers(language, written, plain):
    assert read(written, language=language) == read(plain, raw=True, language=language)


def test_symbols_in_brackets_pass_through_the_layout():
    assert read("- *[[a_b*c]]*\n- [[12]]") == ["a_b*c.", "12."]
