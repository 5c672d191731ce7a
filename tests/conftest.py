import os

import numpy as np
import pytest
import torch
from helpers import TINY, WARNINGS_ARE_ERRORS, save_encoder, svc, write_song
from hypothesis import HealthCheck, Phase, settings
from strict import sitecustomize
from tone_speech import ALIGNED, train_searching, write_corpus

from svc.audio import synthetic
from svc.config import load_config
from svc.errors import UserError
from svc.features.encoders import load_encoder

_PATIENT = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("seeded", derandomize=True, max_examples=40, **_PATIENT)
# This goes on until it is stopped, and so reports a fault at once instead of simplifying it.
settings.register_profile("fuzz", max_examples=10**9, phases=[Phase.generate], report_multiple_bugs=False, **_PATIENT)
settings.load_profile("seeded")


def pytest_configure(config):
    if WARNINGS_ARE_ERRORS:
        for category, module in sitecustomize.ERRORS:
            config.addinivalue_line("filterwarnings", f"error::{category.__name__}:{module}")
        folders = os.path.dirname(sitecustomize.__file__), os.environ.get("PYTHONPATH")
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, folders))


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SVC_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def _seeded_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    np.random.seed(0)


@pytest.fixture
def whisper():
    """The base model's own encoder."""
    try:
        return load_encoder(load_config().content)
    except UserError as error:
        pytest.skip(str(error))


@pytest.fixture
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


@pytest.fixture(scope="session")
def encoder_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoder")
    save_encoder(folder)
    return folder


@pytest.fixture(scope="session")
def config_file(tmp_path_factory, encoder_folder):
    path = tmp_path_factory.mktemp("config") / "test.yaml"
    path.write_text(f"extends: {TINY}\ncontent:\n  encoder: {encoder_folder}\n")
    return path


@pytest.fixture(scope="session")
def duet(tmp_path_factory):
    """A folder of two speakers."""
    folder = tmp_path_factory.mktemp("data") / "duet"
    for seed in range(4):
        write_song(folder / "alto" / f"{seed}.wav", seed)
        write_song(folder / "baritone" / f"{seed}.flac", seed, singer=synthetic.BARITONE)
    return folder


@pytest.fixture(scope="session")
def trained(tmp_path_factory, duet, config_file, _private_cache):
    """A finished run on `duet`. Tests that would change it copy it first."""
    run = tmp_path_factory.mktemp("runs") / "duet"
    svc(
        "train",
        duet,
        "-c",
        config_file,
        "-m",
        run,
        "--max-steps",
        150,
        "--set",
        "train.adversarial_start=0.9",
    )
    return run


@pytest.fixture(scope="session")
def tones(tmp_path_factory):
    """Transcribed and aligned recordings of two speakers."""
    return write_corpus(tmp_path_factory.mktemp("data") / "tones")


@pytest.fixture(scope="session")
def searched_run(tmp_path_factory, tones, _private_cache):
    return train_searching(tones, tmp_path_factory.mktemp("runs") / "searched")


@pytest.fixture(scope="session")
def aligned_run(tmp_path_factory, tones, _private_cache):
    run = tmp_path_factory.mktemp("runs") / "aligned"
    fast = ["--set", "train.learning_rate=1e-2", "--set", "train.adversarial_start=0.95"]
    svc("train", tones, "-c", ALIGNED, "-m", run, "--max-steps", 300, *fast)
    return run
