"""Time svc on the CPU (docs/speed.md). Run it on an idle machine: the default takes under five minutes on two cores.

    python benchmarks/speed.py
    PYTHONPATH=../other/src python benchmarks/speed.py    # times another checkout

All tasks but `arithmetic` use only svc's commands and documented functions, so they can time an earlier release too.
Nothing is kept between calls. peers.py times other programs on the same input, and gpu.py times a GPU.
"""

from support import tasks, timing

DEFAULT = [timing.voice, timing.clip, timing.convert, timing.speak, timing.live]
OTHERS = [timing.large_voices, timing.latency, timing.busy, timing.long, timing.arithmetic]


def main():
    parser = tasks.parser(__doc__, DEFAULT, OTHERS)
    parser.add_argument("--runs", type=tasks.positive, default=3, metavar="N", help="take the median of N (default: 3)")
    options = parser.parse_args()
    with timing.Timings(options.runs) as timings:
        tasks.run(options, DEFAULT, timings)


if __name__ == "__main__":
    main()
