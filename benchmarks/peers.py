"""Compare svc with other programs: its speed, how closely its results match, and its pitch tracker.

Each peer runs in an environment of its own. A task whose peer is not given is skipped.

    python -m venv fork && fork/bin/pip install so-vits-svc-fork==4.2.30 "setuptools<80"
    python -m venv piper && piper/bin/pip install piper-tts torch onnx onnxsim==0.4.36
    python -m venv rvc && rvc/bin/pip install faiss-cpu librosa praat-parselmouth pyworld torchcrepe transformers
    git clone https://github.com/RVC-Project/Retrieval-based-Voice-Conversion-WebUI RVC && git -C RVC checkout db166e9
    python benchmarks/peers.py --fork fork/bin/python --piper piper/bin/python --rvc rvc/bin/python --rvc-checkout RVC

Run it on an idle machine. Only `piper-sizes` needs more than piper-tts in Piper's environment.
The timings are in docs/speed.md, and the rest in docs/quality.md.
"""

from support import fork, piper, rvc, tasks, timing, trackers

DEFAULT = [fork.fork_speed, fork.fork_match, piper.piper_speed, piper.piper_match, piper.piper_sizes, trackers.pitch]
DEFAULT += [rvc.rvc_speed, rvc.rvc_match]
OTHERS = [rvc.rvc_golden]


def main():
    parser = tasks.parser(__doc__, DEFAULT, OTHERS)
    parser.add_argument("--fork", metavar="PYTHON", help="an interpreter that has so-vits-svc-fork")
    parser.add_argument("--piper", metavar="PYTHON", help="an interpreter that has piper-tts")
    parser.add_argument("--rvc", metavar="PYTHON", help="an interpreter that has what RVC needs")
    parser.add_argument("--rvc-checkout", metavar="FOLDER", help="RVC's own code")
    parser.add_argument("--runs", type=tasks.positive, default=3, metavar="N", help="take the median of N (default: 3)")
    options = parser.parse_args()
    with timing.Timings(options.runs, options.fork, options.piper, options.rvc, options.rvc_checkout) as timings:
        tasks.run(options, DEFAULT, timings)


if __name__ == "__main__":
    main()
