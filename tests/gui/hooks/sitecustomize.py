"""Makes the tests' server and its trainings small. Python imports this at the start of each of those processes."""

import importlib
import os
import runpy
import shutil
import sys
import time
from pathlib import Path

import svc

if sys.argv[0] == "-c" and os.path.exists("cut-off"):  # a training that need not spend seconds on starting
    os._exit(1)
while sys.argv[0] == "-c" and os.path.exists("wait"):
    time.sleep(0.05)

if sys.version_info >= (3, 12):  # this file hides the one that makes warnings errors
    runpy.run_path(str(Path(__file__).parents[2] / "strict" / "sitecustomize.py"), run_name="sitecustomize")


class PlainModels:
    """Stand in for the models that score a voice. The longer a clip, the more natural they find it."""

    def __init__(self, listener, language):
        pass

    def transcribe(self, samples, language):
        return "One, two", "en"

    def word_errors(self, said, heard):
        return 0

    def embed(self, samples):
        import numpy as np

        return np.ones(4) / 2

    def naturalness(self, samples):
        return len(samples) / 16000


def _tiny(module, name):
    """The page gives no config, so the tiny one stands in for the default."""

    def call(*arguments, **options):
        config = os.environ["SVC_TEST_CONFIG"]
        return getattr(importlib.import_module(module), name)(*arguments, **{"config": config, **options})

    return call


def _evaluate(*arguments, **options):
    from svc.api import evaluation

    evaluation.MetricModels = PlainModels
    return evaluation.evaluate(*arguments, **options)


def _fit_tiny(clip, path, *_):
    """Fitting the base model to a clip takes longer than the page's tests can spare, so a stored voice stands in."""
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(Path(__file__).parents[2] / "stored" / "format-2" / "voice.safetensors", path)


def _import_voice(*arguments, **options):
    from svc.api import clips, library

    clips._fit = _fit_tiny
    return library.import_voice(*arguments, **options)


svc.train, svc.prepare = _tiny("svc.api.training", "train"), _tiny("svc.api.preparation", "prepare")
svc.evaluate, svc.import_voice = _evaluate, _import_voice
