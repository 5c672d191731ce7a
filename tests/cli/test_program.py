import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from helpers import start_svc, svc as run_svc

import svc
from svc.audio.reading import AudioFile
from svc.features.analysis import measure
from svc.utils.threads import BRIEF_WAITS

# Each group may import from the groups before it, and from itself only within one entry.
LAYERS = [
    {"errors", "limits"},
    {"utils"},
    {"config"},
    {"dsp"},
    {"audio", "text"},
    {"models", "scores"},
    {"features"},
    {"songs"},
    {"checkpoint", "data"},
    {"importers", "inference", "evaluation"},
    {"training", "exporters"},
    {"api"},
    {"__init__"},
    {"gui"},
    {"cli"},
    {"__main__"},
]


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "svc", *map(str, arguments)]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in report.splitlines()}


@pytest.mark.parametrize("arguments", [["--help"], ["train", "--help"], ["init"]])
def test_help_and_init_do_not_import_torch(arguments):
    modules = imported_by(*arguments)
    assert "click" in modules
    assert not modules & {"torch", "numpy"}


def test_inference_does_not_import_lightning(trained, duet):
    modules = imported_by("infer", duet / "alto" / "0.wav", "-m", trained, "-s", 0, "-o", "out.wav")
    assert "torch" in modules
    assert not modules & {"lightning", "pytorch_lightning", "transformers", "tensorboard"}


def test_nothing_follows_the_last_message_of_a_training():
    """Triton lists its objects as leaks, if they are still frozen at the exit."""
    printed, _ = start_svc("train", "absent").communicate()
    assert "absent" in printed.splitlines()[-1]


def test_imports_flow_one_way():
    rank = {name: number for number, layer in enumerate(LAYERS) for name in layer}
    root, upward = Path(svc.__file__).parent, []
    for path in root.rglob("*.py"):
        own = Path(path.relative_to(root).parts[0]).stem
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "svc":
                used = node.module.split(".")[1:2] or [alias.name for alias in node.names]
                upward += [(path, name) for name in set(used) - {own, "__version__"} if rank[name] >= rank[own]]
    assert upward == []


def test_demo_sings_the_tune_an_octave_up(config_file):
    output = run_svc("demo", "-c", config_file, "--set", "train.max_steps=20")
    assert "svc train me.wav" in output
    source, result = (
        measure(AudioFile(Path("svc-demo", name), 16000), 16000, 160).f0_hz
        for name in ("baritone.wav", "baritone-as-alto.wav")
    )
    both = (source > 0) & (result > 0)
    assert both.mean() > 0.7
    assert np.mean(np.abs(np.log2(result[both] / source[both]) - 1) < 1 / 24) > 0.95
    assert soundfile.info("svc-demo/baritone-as-alto.wav").duration == 8
    if "was not sung" not in output:  # for want of the reader's download
        rhyme = measure(AudioFile(Path("svc-demo/rhyme.out.wav"), 16000), 16000, 160).f0_hz
        assert rhyme[[50, 150, 250]] == pytest.approx([220, 330, 370], rel=0.03)


def test_the_librarys_messages_name_no_flag_outside_a_whole_command():
    """They use `option` and `setting`, so that a Python caller reads of arguments."""
    root, found = Path(svc.__file__).parent, []
    about_commands = "gui/commands.py", "utils/shell.py"
    for path in sorted(
        set(root.rglob("*.py")) - {*root.glob("cli/**/*.py"), *(root / name for name in about_commands)}
    ):
        tree = ast.parse(path.read_text("utf-8"))
        docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
        names = {node: getattr(node, "name", getattr(getattr(node, "func", ""), "id", "")) for node in ast.walk(tree)}
        for_pip = {each for node, name in names.items() if name == "install_command" for each in ast.walk(node)}
        for node in names.keys() - docstrings - for_pip:
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                prose = re.sub(r"`[^`]*(`|$)|pip install.*|^-c$", "", node.value)
                found += [f"{path.relative_to(root)}:{node.lineno}"] * bool(re.search(r"(^|[ (])--?[a-z]", prose))
    assert found == []


@pytest.mark.skipif(sys.platform != "linux", reason="asks GNU's OpenMP")
@pytest.mark.parametrize("chosen, turns", [({}, BRIEF_WAITS["GOMP_SPINCOUNT"]), ({"OMP_WAIT_POLICY": "passive"}, "0")])
def test_idle_threads_soon_sleep_unless_the_user_chose(trained, chosen, turns):
    others = {name: value for name, value in os.environ.items() if name not in BRIEF_WAITS}
    environment = {**others, **chosen, "OMP_DISPLAY_ENV": "verbose"}
    done = subprocess.run(
        [sys.executable, "-m", "svc", "info", trained], env=environment, capture_output=True, text=True
    )
    assert set(re.findall(r"GOMP_SPINCOUNT = '(\d+)'", done.stderr)) == {turns}
