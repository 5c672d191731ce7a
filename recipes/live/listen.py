"""Makes a causal encoder's training pairs: a take's causal features, and what the base model makes of the whole take.

    python recipes/live/listen.py SPEAKERS FOLDER [--seed 0]

SPEAKERS is what recipes/base/gather.py wrote. Each seed adds two takes of every speaker.
"""

import argparse
from pathlib import Path

import numpy as np
import soundfile
import soxr
import torch
from safetensors.torch import save_file

from svc.data.augmentation import with_random_room
from svc.features.content import Piece, RecordingContent
from svc.features.encoders import load_encoder
from svc.features.encoders.causal_whisper import CausalWhisper
from svc.features.preprocessors import interpolate_rows, preprocessor_for
from svc.importers.opening import open_model
from svc.models.causal_encoder import ROW_RATE, WHISPER_LAYERS
from svc.utils import devices, memory

TAKES, TAKE_SECONDS = 2, 16
VOWELS_ONLY = ("vocalset", "karoryfer")  # which are easy to foresee, and get one take
MOST_SPEED, MOST_GAIN_DB, ELSEWHERE_CHANCE, PAUSE_CHANCE = 1.15, 9, 0.6, 0.2


def take(paths, rate, random):
    """Join some of a speaker's recordings, at one speed."""
    parts, speed = [], MOST_SPEED ** random.uniform(-1, 1)
    while sum(map(len, parts)) < TAKE_SECONDS * rate:
        samples, own_rate = soundfile.read(random.choice(paths), dtype="float32")
        pause = round(rate * random.uniform() * (random.random() < PAUSE_CHANCE))
        parts.append(np.pad(soxr.resample(samples, own_rate * speed, rate), (pause, 0)))
    return np.concatenate(parts)[: TAKE_SECONDS * rate]


@torch.no_grad()
def pair(samples, base, encoder, random):
    config = base.info.config
    frames = len(samples) // config.audio.hop
    (content,) = RecordingContent(config, encoder, [Piece(samples)])
    content = torch.from_numpy(preprocessor_for(config).content_at(content, np.arange(frames), frames).T)
    heard = soxr.resample(samples, config.audio.sample_rate, encoder.sample_rate)
    heard = with_random_room(heard, encoder.sample_rate, random) if random.random() < ELSEWHERE_CHANCE else heard
    gain = np.float32(10 ** (random.uniform(-1, 1) * MOST_GAIN_DB / 20))
    with devices.autocast(encoder.precision, encoder.device):
        bottleneck = base.generator.prior.bottleneck(content[None], torch.ones(1, 1, frames))[0].T.float().numpy()
        features = CausalWhisper(encoder.network, WHISPER_LAYERS).whole(torch.from_numpy(gain * heard))
    seconds = (np.arange(round(len(features) * ROW_RATE / encoder.frame_rate)) + 0.5) / ROW_RATE
    rows = interpolate_rows(bottleneck, seconds * config.audio.frame_rate - 0.5)
    return {"features": features.half(), "bottleneck": torch.from_numpy(rows).half().contiguous()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("speakers", "folder"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--seed", type=int, default=0)
    options, base = parser.parse_args(), open_model("svc:base").voice()
    memory.keep_freed_memory()
    random = np.random.default_rng(options.seed)
    encoder = load_encoder(base.info.config.content, precision=devices.choose_precision("auto", torch.device("cpu")))
    options.folder.mkdir(parents=True, exist_ok=True)
    for speaker in sorted(options.speakers.iterdir()):
        for number in range(1 if speaker.name.startswith(VOWELS_ONLY) else TAKES):
            samples = take(sorted(speaker.iterdir()), base.info.config.audio.sample_rate, random)
            path = options.folder / f"{speaker.name}-{number}.{options.seed}.safetensors"
            save_file(pair(samples, base, encoder, random), path)


if __name__ == "__main__":
    main()
