"""The most that any input may ask for, each well above real use. docs/limits.md states them."""

TEXT_FILE_BYTES = 256 << 20  # a metadata.csv of a million clips
SMALL_FILE_BYTES = 16 << 20  # settings, a clip's transcript, an alignment
YAML_CHARACTERS = 100_000
YAML_VALUES = 10_000  # with every alias written out
NESTING = 32  # of YAML and SSML, and of files that extend one another

LISTED = 20  # words, tags or cues that a message names
SPOKEN_CHARACTERS = 2_000_000  # over thirty hours, in one file
BOOK_BYTES, BOOK_TEXT_BYTES = 256 << 20, 32 << 20  # an EPUB, and its pages when unpacked
SUBTITLE_HOURS = 12  # a broadcaster's times begin at ten
BREAK_SECONDS = 600
LEXICON_LINE = 300
TRANSCRIPT_CHARACTERS = 5_000  # of one clip, which lasts a minute at most
PHONES = 5_000
SCORE_BYTES = 32 << 20  # also of what is inside a compressed one
SCORE_MINUTES = 120
SCORE_LINES = 8  # notes at once
VIBRATO = 4
UPLOAD_BYTES = 2 << 30  # for each file on the page
MODEL_BYTES, INDEX_BYTES = 1 << 30, 2 << 30  # an RVC voice's two files, also inside a zip
CLIP_SECONDS = 300  # that is given as a voice
RECORD_BYTES = 256 << 20

LOWEST_SAMPLE_RATE, HIGHEST_SAMPLE_RATE = 4_000, 768_000
SEMITONES = 48
HARMONY_STEPS = 14  # two octaves
FORMANT_SEMITONES = 6
LOWEST_CONTRAST, HIGHEST_CONTRAST = 0.5, 2

WIDTH = 16_384  # of any layer, kernel or stride
DEPTH = 256  # layers in a part
WEIGHTS = 500_000_000  # in a network
