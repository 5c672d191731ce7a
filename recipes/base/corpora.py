"""The recordings that the base model is trained on. docs/base-model.md credits their makers.

Training draws speakers equally often, so a corpus's weight is its number of speakers, times its number of speeds.
"""

from typing import NamedTuple, Optional, Sequence


class Corpus(NamedTuple):
    name: str
    repository: str  # on GitHub
    commit: str
    pattern: str  # of its recordings' paths; the first group is the speaker
    seconds: float  # at most, for each speaker at each speed
    speeds: Sequence[float] = (1,)  # each is a speaker of its own, with recordings of its own
    sings: bool = False  # whether its speech is also set to melodies, by every second speaker
    is_scarce: bool = False  # whether every speed takes all of the recordings instead
    speakers: Optional[int] = None  # at most


MANY_SPEEDS = (0.84, 0.9, 0.95, 1, 1.06, 1.12)
FEW_SPEEDS = (0.92, 1, 1.08)
# The African Storybook stories that are CC BY, by its master list. The repositories also hold some that are CC BY-NC.
STORY_NUMBERS = """
0001 0004 0006 0007 0008 0027 0049 0052 0057 0064 0066 0072 0084 0085 0087 0089
0093 0095 0110 0111 0126 0127 0130 0141 0156 0158 0165 0192 0201 0204 0210 0243
0248 0253 0262 0287 0291 0293 0294 0296 0302 0311 0315 0324 0327 0331 0337 0342
"""
STORIES = f"(?:{'|'.join(STORY_NUMBERS.split())})_[^/]*/mp3/"
DIALOGUE = r"Assets/Audio/Super Dialogue[^/]*/Step 2[^/]*/(?:[1-6]|10) - \w+/\w+/(\w+) "  # without the death cries

CORPORA = [
    Corpus("vocalset", "anistopera/Passaggio", "8f4b268", r"datos/\w+/([fm]\d+)_", 200, (0.94, 1.06), is_scarce=True),
    Corpus(
        "vocalset",
        "Festus-Ewakaa-Kahunla/breathcoach",
        "d0760e3",
        r".*/clips/([fm]\d+)_",
        60,
        (0.9, 1),
        is_scarce=True,
    ),
    Corpus("karoryfer", "sfzinstruments/legato_vocal_tutorial", "fac6461", r"Samples/()", 120, (1, 1.15)),
    Corpus("dialogue", "lucas-baran/DesignDungeon", "a25a826", DIALOGUE, 120, (0.95, 1.05), is_scarce=True),
    Corpus("nathalie", "rhasspy/dataset-voice-nathalie", "3b3e91f", r"verified/()", 180, MANY_SPEEDS, sings=True),
    Corpus("flemishguy", "rhasspy/dataset-voice-flemishguy", "2576e9c", r"wavs/()", 180, MANY_SPEEDS, sings=True),
    Corpus("kerstin", "rhasspy/dataset-voice-kerstin", "f731271", r"verified/()", 180, FEW_SPEEDS),
    Corpus("tsp", "acoulombe/ECSE512", "ed115eb", r"48k/([FM][A-L])/", 150, (0.96, 1.04), sings=True, is_scarce=True),
    Corpus("asp", "global-asp/asp-audio", "b2252fa", f"(en)/{STORIES}", 200, MANY_SPEEDS, sings=True),
    Corpus("asp", "global-asp/asp-audio", "b2252fa", f"(fr|lg|myx)/{STORIES}", 100, FEW_SPEEDS),
    Corpus("asp", "global-asp/gasp-audio", "bbd8712", f"(ar|es|no|tl|zh)/{STORIES}", 100, FEW_SPEEDS, sings=True),
    Corpus("ocean", "jimbozhang/speechocean762", "613968e", r"WAVE/SPEAKER(\d+)/", 60, speakers=40),
]
