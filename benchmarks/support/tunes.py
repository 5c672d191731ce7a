"""Songs in the public domain. Every second one has new words, since a recogniser knows the famous ones."""

from typing import NamedTuple


class Tune(NamedTuple):
    bpm: int
    notes: str  # each is a name or r for a rest, and after a colon its beats, if they are not 1
    words: str


TUNES = {
    "amazing-grace": Tune(
        100,
        "D4 G4:2 B4:.5 G4:.5 B4:2 A4 G4:2 E4 D4:1.5 r:.5 D4 G4:2 B4:.5 G4:.5 B4:2 A4 D5:4 "
        "r B4 D5:2 B4:.5 G4:.5 B4:2 A4 "
        "G4:2 E4 D4:1.5 r:.5 D4 G4:2 B4:.5 G4:.5 B4:2 A4 G4:3",
        "A-maz_-ing grace, how sweet the sound that saved a _ wretch like me. I once was _ lost, but now am found, "
        "was blind but _ now I see.",
    ),
    "london-bridge": Tune(
        108,
        "G4:1.5 A4:.5 G4 F4 E4 F4 G4:1.5 r:.5 D4 E4 F4:2 E4 F4 G4:1.5 r:.5 G4:1.5 A4:.5 G4 F4 E4 F4 G4:1.5 r:.5 "
        "D4:2 G4:2 E4 C4:3",
        "Seven horses cross the field, cold and wet, far from home. Someone left the gate undone, late last evening.",
    ),
    "oh-susanna": Tune(
        116,
        "C4:.5 D4:.5 E4 G4 G4:1.5 A4:.5 G4 E4 C4:1.5 D4:.5 E4 E4 D4 C4 D4:2 r C4:.5 D4:.5 E4 G4 G4:1.5 A4:.5 G4 E4 "
        "C4:1.5 D4:.5 E4 E4 D4 D4 C4:3",
        "Oh I come from Alabama with a banjo on my knee. It _ rained all night the day I left, the weather it was dry.",
    ),
    "ode-to-joy": Tune(
        112,
        "E4 E4 F4 G4 G4 F4 E4 D4 C4 C4 D4 E4 E4:1.5 D4:.5 D4:1.5 r:.5 E4 E4 F4 G4 G4 F4 "
        "E4 D4 C4 C4 D4 E4 D4:1.5 C4:.5 C4:2",
        "Put the kettle on the table, bring a spoon and cut the bread. When the children finish supper, "
        "we can send them up to bed.",
    ),
    "home-on-the-range": Tune(
        120,
        "C4 C4 F4 G4 A4:2 F4:.5 E4:.5 D4 Bb4 Bb4 Bb4:1.5 r:.5 Bb4:.5 Bb4:.5 C5:2 F4:.5 F4:.5 F4 E4 F4 G4:4 r "
        "C4 C4 F4 G4 A4:2 F4:.5 E4:.5 D4 Bb4 Bb4 Bb4:1.5 r:.5 Bb4:.5 Bb4:.5 A4:1.5 G4:.5 F4 E4 F4 G4 F4:3",
        "Oh give me a home where the buffalo roam, where the deer and the antelope play, "
        "where seldom is heard a discouraging word, and the skies are not cloudy all day.",
    ),
    "auld-lang-syne": Tune(
        96,
        "C4 F4:1.5 F4:.5 F4 A4 G4:1.5 F4:.5 G4 A4 F4:1.5 F4:.5 A4 C5 D5:2.5 r:.5 D5 C5:1.5 A4:.5 A4 F4 G4:1.5 F4:.5 G4 "
        "A4 F4:1.5 D4:.5 D4 C4 F4:3",
        "My brother keeps a wooden boat beside the harbor wall. He paints it green in "
        "early spring, and sells it in the fall.",
    ),
    "jingle-bells": Tune(
        150,
        "E4 E4 E4:2 E4 E4 E4:2 E4 G4 C4:1.5 D4:.5 E4:3 r F4 F4 F4:1.5 F4:.5 F4 E4 E4 E4:.5 E4:.5 E4 D4 D4 E4 D4:2 G4:2",
        "Jingle bells, jingle bells, jingle all the way. Oh what fun it is to ride in a one horse open sleigh_.",
    ),
    "yankee-doodle": Tune(
        140,
        "F4 F4 G4 A4 F4 A4 G4 C4 F4 F4 G4 A4 F4:2 E4:1.5 r:.5 F4 F4 G4 A4 Bb4 A4 G4 F4 E4 C4 D4 E4 F4:2 F4:2",
        "Monday morning missed the train, and walked across the city. Lost my jacket in "
        "the park, and nobody took pity.",
    ),
    "my-bonnie": Tune(
        132,
        "C4 A4:1.5 G4:.5 F4 G4 F4 D4 C4 A3:3 r C4 A4:1.5 G4:.5 F4 F4 E4 F4 G4:4 r C4 "
        "A4:1.5 G4:.5 F4 G4 F4 D4 C4 A3:3 r "
        "C4 D4 G4 F4 E4 D4 E4 F4:4",
        "My bonnie lies over the ocean, my bonnie lies over the sea. My bonnie lies over the ocean, "
        "oh bring back my bonnie to me.",
    ),
    "clementine": Tune(
        100,
        "F4:.75 F4:.25 F4 C4 A4:.75 A4:.25 A4 F4 F4:.5 A4:.5 C5:1.5 C5:.5 Bb4:.5 A4:.5 G4:1.5 r:.5 G4:.5 A4:.5 Bb4 Bb4 "
        "A4:.75 G4:.25 A4 F4 F4:.5 A4:.5 G4:1.5 C4:.5 E4:.5 G4:.5 F4:2",
        "In the kitchen, by the window, there's a letter on the chair. It was written by my mother, "
        "and I wish that she was there.",
    ),
}
