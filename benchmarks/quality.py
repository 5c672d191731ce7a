"""Train voices with default settings, use them, and have models score the results (docs/quality.md).

    python benchmarks/quality.py                                        # about 35 minutes of one core
    python benchmarks/quality.py --clips 2 --set train.max_steps=2 --folder trial    # only to see that it runs

Likeness has one method. A speaker's clips are split into those for training, some of their own recordings, and the
references. A result, its input and the speaker's own recordings are all compared with those same references.

The folder keeps the voices, the audio and the scores. A second call resumes unfinished trainings, converts again, and
scores only what has changed. After a change to training or to the base model, name a new folder.
"""

from pathlib import Path

from support import controls, converting, covers, detection, difficult, lines, scores, speaking, streaming, tasks
from support.studio import Studio

DEFAULT = [converting.speech, converting.singing, difficult.difficult, speaking.reading]
OTHERS = [
    converting.amounts,
    converting.patient,
    converting.clips,
    converting.precision,
    streaming.live,
    covers.covers,
    covers.cover_speed,
    detection.bands,
    detection.singers,
    lines.lines,
    scores.scores,
    scores.score_speed,
    controls.controls,
    speaking.tts,
    speaking.tts_presets,
]


def main():
    parser = tasks.parser(__doc__, DEFAULT, OTHERS)
    parser.add_argument("--folder", type=Path, default=Path("benchmark-work"), help="default: benchmark-work")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="a setting for each training")
    parser.add_argument("--clips", type=tasks.positive, metavar="N", help="score only N clips of each set")
    parser.add_argument("--piper", metavar="PYTHON", help="an interpreter that has piper-tts, for the tts task")
    options = parser.parse_args()
    tasks.run(options, DEFAULT, Studio(options.folder, options.set, options.clips, options.piper))


if __name__ == "__main__":
    main()
