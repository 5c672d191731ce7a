import re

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
It is due 3/4, not on 12/25. | It is due three slash four, not on twelve slash twenty five.
2001-02-03T10:30:00Z | February third, two thousand and one at ten, thirty, zero zero Z
the 1984 games, post-1945 | the nineteen eighty-four games, post nineteen forty-five
in 2023/24 | in twenty twenty-three slash twenty-four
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
I... I know. | I,\n\nI know.
$1984 | one thousand nine hundred and eighty-four dollars
8:00 | eight o'clock
7:05 | seven oh five
At 12:30, 14:00 and 23:59. | At twelve thirty, fourteen hundred and twenty-three fifty-nine.
Come at 8:00 a.m. on Monday or 7pm. We wait. | Come at eight AM on Monday or seven PM. We wait.
Open 9:00-5:30. | Open nine o'clock to five thirty.
I am 5 and I am here. | I am five and I am here.
12/29/2026 | December twenty-ninth, twenty twenty-six
On 3/4/1905 or 2001-02-03. | On three slash four slash nineteen oh five or February third, two thousand and one.
29/12/2026 | the twenty-ninth of December, twenty twenty-six
Mon., Dec. 3, 1999 and on 4 July | Monday, December third, nineteen ninety-nine and on the fourth of July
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
Queen Elizabeth II met Louis XIV's son. | Queen Elizabeth the second met Louis the fourteenth's son.
World War II, Part I, Rocky III | World War two, Part one, Rocky three
Dr. Smith met Mrs. Lee on Baker St. today. | Doctor Smith met Missus Lee on Baker Street today.
St. John lives on Elm Dr. He is at 5th Ave. now. | Saint John lives on Elm Drive. He is at fifth Avenue now.
Prof. Fox vs. Acme Inc. in Mt. Hope, etc. Go. | Professor Fox versus Acme Incorporated in Mount Hope, et cetera. Go.
Wait... what? | Wait,\n\nwhat?
Well…no. So... Yes. | Well,\n\nno. So. Yes.
*very* **good** _indeed_ `now` | very good indeed now
# Notes\nBuy [this](https://example.com/a).* | Notes. Buy this.
Get:\n- milk\n* eggs\n• ham\nThen go. | Get:\n\nmilk. Eggs. Ham. Then go.
1. Wash\n2. Dry it\n   well | One, wash. Two, dry it well.
a|b\n-|-\nc|d | a, b. C, d.
I gave $5 to 3 people. | I gave five dollars to three people.
- Combo 1 – $8.99 | Combo one, eight dollars and ninety nine cents.
x <= 5 or x != 5 | x is less than or equal to five or x is not equal to five
Compute 2*3*4, and 10-3=7. | Compute two times three times four, and ten minus three equals seven.
10² and 2^10, or n-1 | ten squared and two to the power of ten, or n minus one
1-1/2 inches, 10/12 cm | one and a half inches, ten slash twelve centimeters
250-1250 guests | two hundred and fifty to one thousand two hundred and fifty guests
Dial 555-1200. | Dial five five five, one two zero zero.
It is 555-1200. | It is five hundred and fifty five dash one thousand two hundred.
Call 07700 900123 or 415.555.0132. | Call zero seven seven zero zero, nine zero zero one two three or four one five, five five five, zero one three two.
4111 1111 1111 1111 | four one one one, one one one one, one one one one, one one one one
in 1990 1991 1992 | in nineteen ninety, nineteen ninety one, nineteen ninety two
Wait 30s in the 30s for the 5s. | Wait thirty seconds in the thirties for the five S.
He flew 747s. | He flew seven forty sevens.
2m subscribers, 2m tall, 2m left | two million subscribers, two meters tall, two M left
seat 12L, 12 L | seat twelve L, twelve liters
Page 2/5 | Page two of five
1 000 000 people and 12 500 | one million people and twelve, five hundred
₹1,00,000 or 1.299,00 € | one hundred thousand rupees or one thousand two hundred and ninety nine euros
In March 20 people died. | In March twenty people died.
Top 20 May releases | Top twenty May releases
Start IV fluids. | Start I.V fluids.
Said Peter, I, for one, agree. | Said Peter, I, for one, agree.
Version 1.2.2024 | Version one point two point twenty twenty four
8 oz. Cheddar | eight ounces Cheddar
GIVE IT TO US NOW. | GIVE it TO us NOW.
Great job 😂😂😂 ❤️ 1️⃣ 👨‍👩‍👧🇬🇧 | Great job one
<p>It is <b>not</b> a deposit.</p> | It is not a deposit.
𝐁𝐨𝐥𝐝, ｗｉｄｅ, ⓒⓘⓡⓒⓛⓔⓓ, sᴍᴀʟʟ, ﬁne, u̲n̲d̲e̲r̲, so­ft | Bold, wide, circled, small, fine, under, soft
20 5-year-olds, and 100 and 5 | twenty, five year-olds, and one hundred, and five
They won 3-1, see Figure 3-4. | They won three to one, see Figure three dash four.
Step 1 - 2 eggs, for 10 - 15 minutes | Step one, two eggs, for ten to fifteen minutes
5 $10 bills, 3,5 and 1,2,3 | five, ten dollars bills, three comma five and one, two, three
Ave Maria on Elm St. Tom sang. | Ave Maria on Elm Street. Tom sang.
Plan A is seat 4A. | Plan Eigh is seat four Eigh.
from 2300 GMT - 0100 GMT | from twenty three hundred GMT to oh one hundred GMT
at 12 deg. 5' S and 6° 1′ 30″ | at twelve degrees five minutes S and six degrees one minute thirty seconds
He is 6' tall, and said 'go to 6' twice. | He is six feet tall, and said 'go to six' twice.
19 3/10 miles | nineteen and three tenths miles
20Ax4 at a.org/2016/1/20?p=1 | twenty Eigh times four at a.org slash twenty sixteen slash one slash twenty question mark p equals one
1.5e-3, $-50, -20--15, x -= 1 | one point five e minus three, minus fifty dollars, minus twenty to minus fifteen, x minus equals one
Large scale work began at 10:30, on a 1:10 scale. | Large scale work began at ten thirty, on a one to ten scale.
Pay 20 € 5 days early, or €1,5 million. | Pay twenty euros five days early, or one point five million euros.
5*x*3 is width*height | five times x times three is width star height
My Dr. said no. | My Doctor said no.
at 900-1000°C | at nine hundred to one thousand degrees Celsius
It took 1200s. Deadline: 3/4 | It took one thousand two hundred seconds. Deadline: three slash four
Since May 30 people came, Dec 31 - Jan 2. | Since May thirty people came, December thirty one to January second.
12 W 34th St, Appendix L | twelve W thirty fourth Street, Appendix L
Type `cd ..`, `ls -F *.[ch]` or `?`. | Type cd dot dot, ls dash F star dot [ch] or question mark.
the 1950s and 60s, Apr 11 17:15 | the nineteen fifties and sixties, April eleventh, seventeen fifteen
Add a + rule at 350 degrees F. Butter it. | Add a plus rule at three hundred and fifty degrees F. Butter it.
the 737-800, 6ft 6in, .NET ✓ | the seven hundred and thirty seven dash eight hundred, six feet six inches, dot NET check mark
Whisk the first 6 with ⌘ + . or ? in e$0001 | Whisk the first six with command plus dot or question mark in e dollar zero zero zero one
size XL is C# | size X.L is C sharp
if a<b and c>d | if Eigh less than b and c greater than d
run --force on my_file.txt | run dash dash force on my underscore file.txt
"""
UNTOUCHED = [
    "Tell Henry I am late.",
    "The part I like is plan B. Tomorrow we go.",
    "After the War I went home.",
    "It was late when we met\nJohn at the door.",
    "She said no. Five came.",
    "It may rain in March, and a co-op's well-known size S is small.",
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
        assert read(written) == read(re.sub("(?<!year)-", " ", spoken), raw=True)


@pytest.mark.parametrize("text", UNTOUCHED)
def test_plain_prose_is_left_alone(text):
    assert read(text) == read(text, raw=True)


@pytest.mark.parametrize("text", ["J. K. Rowling met John F. Kennedy.", "The U.S. Army came at 5 p.m. Monday."])
def test_initials_end_no_sentence(text):
    assert len(read(text)) == 1 < len(read(text, raw=True))


@pytest.mark.parametrize(
    ("settings", "spoken"),
    [({"day_first": True}, "the third of April"), ({"language": "en-gb", "day_first": False}, "March fourth")],
)
def test_the_order_of_a_date_follows_its_setting(settings, spoken):
    assert read("3/4/2020", **settings) == read(f"{spoken}, twenty twenty", **settings)


@pytest.mark.parametrize(
    ("language", "written", "plain"),
    [
        ("de", "# Titel\n- *Moment*... was? $40", "Titel. Moment,\n\nwas? 40 $."),
        ("de", "3. Oktober war es.", "3. Oktober war es."),
        ("cmn", "你好\uff0c再见", "你好, 再见"),
    ],
)
def test_other_languages_get_their_marks_and_numbers(language, written, plain):
    assert read(written, language=language) == read(plain, raw=True, language=language)


def test_symbols_in_brackets_pass_through_the_layout():
    assert read("- *[[a_b*c]]*\n- [[12]]") == ["a_b*c.", "12."]


@pytest.mark.parametrize(
    ("written", "alone", "ending"),
    [
        ("GPUs", "GPU", "z"),
        ("PhDs", "PhD", "z"),
        ("PDFs", "PDF", "s"),
        ("CBS's", "CBS", "ᵻz"),
        ("[[mæt]]'s", "[[mæt]]", "s"),
    ],
)
def test_the_s_after_capitals_or_phonemes_is_an_ending(written, alone, ending):
    assert read(written) == [read(alone, raw=True)[0] + ending]


@pytest.mark.parametrize("text", ["THE US ARMY", "IT JOBS", "TALKS WITH US OFFICIALS", "MADE IN US."])
def test_capitals_that_may_be_initials_stay_so(text):
    assert read(text) == read(text, raw=True)
