"""Has voices that convert read 40 sentences, through each reader, and scores them (docs/quality.md).

    python benchmarks/readers.py FOLDER [READER]...

FOLDER is what `quality.py speech --keep` wrote.
"""

import sys
from pathlib import Path

from common import data_folder
from quality import judge

import svc

READERS = "en_US-ljspeech-medium", "en_US-john-medium", "en_GB-cori-high"
SENTENCES = slice(270, 310)  # of kathleen's: neither in her first minute nor among the references


def main():
    work, table = Path(sys.argv[1]), data_folder() / "speech" / "kathleen" / "metadata.csv"
    texts = dict(line.split("|") for line in table.read_text("utf-8").splitlines()[SENTENCES])

    def score(title, voice, references=None, **options):
        folder = work / "read" / title
        for name, text in texts.items():
            svc.speak(text, folder / f"{name}.wav", model=voice, **options)
        judge(title, folder, "--transcripts", table, *(["--voice", references] if references else []))

    for name in sys.argv[2:] or READERS:
        score(name, reader := svc.load_voice(name))
        for speaker in ("kathleen", "bdl"):
            voice = svc.load_voice(work / f"{speaker}, 1 minute")
            score(f"{speaker}, {name}", voice, work / "references" / speaker, reader=reader)


if __name__ == "__main__":
    main()
