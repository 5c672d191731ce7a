"""Trains the tagger, and writes src/svc/weights/tagger.safetensors. docs/base-model.md says what it is trained on.

    python recipes/tagger/train.py SPEAKERS MUSIC

SPEAKERS is what recipes/base/gather.py wrote. MUSIC is a folder with instrumental music under it.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from examples import Examples, read
from safetensors.torch import save_file
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from torch.nn import functional as F
from tqdm import trange

from svc.errors import AudioError
from svc.models.tagger import BANDS, EMBEDDING, PARTS, SAMPLE_RATE, STEP_FRAMES, WINDOW, WINDOW_FRAMES, Tagger
from svc.utils.devices import autocast, choose_precision

WEIGHTS = Path(__file__).resolve().parents[2] / "src" / "svc" / "weights" / "tagger.safetensors"
SHORTEST_PIECE_BYTES = 500_000
BATCH = 32
CPU = torch.device("cpu")
SILENCE = -1.5  # in a spectrogram


def pieces(folder):
    for path in sorted(folder.rglob("*.ogg")):
        if path.stat().st_size > SHORTEST_PIECE_BYTES:
            try:
                yield read([path])[: 120 * SAMPLE_RATE].copy()
            except AudioError as error:
                print(error)


def make(tagger, examples, count):
    """Returns the spectrograms, and a tensor for each field of `Labels`."""
    spectrograms, labels = torch.empty(count, BANDS, WINDOW_FRAMES, dtype=torch.float16), []
    for number in trange(count, desc="Making examples", mininterval=30):
        samples, label = examples()
        spectrograms[number] = tagger.spectrogram(torch.from_numpy(samples)[None])[0]
        labels.append(label)
    return spectrograms, [torch.from_numpy(np.array(field, np.float32)) for field in zip(*labels)]


def losses(prediction, labels):
    yes_or_no, amount = F.binary_cross_entropy_with_logits, F.l1_loss
    terms = []
    for loss, ours, truth in zip((yes_or_no, yes_or_no, yes_or_no, amount, amount, amount), prediction, labels):
        known = ~truth.isnan()
        terms.append(loss(ours[known], truth[known], reduction="sum") / known.sum().clamp(min=1))
    return torch.stack(terms)


def fit(tagger, spectrograms, labels, steps):
    tagger.patterns.to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(tagger.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 4e-3, total_steps=steps, pct_start=0.08)
    weights, mean = torch.tensor([0.7, 1.5, 2, 0.04, 0.06, 0.3]), 0
    precision = choose_precision("auto", CPU)
    for _ in (bar := trange(steps, desc="Training", mininterval=30)):
        drawn = torch.randint(len(spectrograms), (BATCH,))
        colour = F.interpolate(0.1 * torch.randn(BATCH, 1, 8), BANDS, mode="linear").transpose(1, 2)
        heard, (voice, singing, *others) = spectrograms[drawn].float() + colour, (each[drawn] for each in labels)
        if torch.rand(()) < 0.5:  # a short file, or the end of a long one
            kept = int(torch.randint(2, voice.shape[1], ()))
            heard, voice, singing = heard[:, :, : kept * STEP_FRAMES], voice[:, :kept], singing[:, : kept * PARTS]
            power = (100 ** (heard - 1)).mean((1, 2), keepdim=True)
            heard = (heard - power.log10() / 2).clamp(min=SILENCE)
            for row, frames in enumerate(torch.randint(-STEP_FRAMES, STEP_FRAMES, (BATCH,)).tolist()):
                heard[row, :, heard.shape[2] - frames :] = SILENCE
                singing[row, (heard.shape[2] - frames) * PARTS // STEP_FRAMES :] = 0
        with autocast(precision, CPU):
            prediction = tagger(heard)
        terms = losses([each.float() for each in prediction], [voice, singing, *others])
        optimizer.zero_grad()
        (terms @ weights).backward()
        optimizer.step()
        schedule.step()
        mean = 0.99 * mean + 0.01 * terms.detach()
        bar.set_postfix_str(str(mean.numpy().round(3)), refresh=False)
    tagger.eval()


@torch.no_grad()
def fit_speakers(tagger, speakers, examples):
    """Find the directions in which people differ most, and one person's windows least, at any pitch."""
    rows, people = [], []
    for name, samples in speakers.items():
        for length in (WINDOW // 2, WINDOW):
            windows = torch.from_numpy(np.stack([examples.excerpt(samples, 1, length) for _ in range(12)]))
            spectrogram = tagger.spectrogram(windows)
            rows.append(tagger.summary(spectrogram, tagger(spectrogram)).numpy())
            people += [name.replace("-sung", "")] * len(windows)
    rows = np.concatenate(rows)
    analysis = LinearDiscriminantAnalysis(solver="eigen", shrinkage="auto").fit(rows, people)
    weight = torch.from_numpy(analysis.scalings_[:, :EMBEDDING].T).float()
    tagger.speaker.load_state_dict({"weight": weight, "bias": -weight @ torch.from_numpy(rows.mean(0))})


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("speakers", type=Path)
    parser.add_argument("music", type=Path)
    parser.add_argument("--examples", type=int, default=50000)
    parser.add_argument("--steps", type=int, default=14000)
    options = parser.parse_args()
    torch.manual_seed(0)
    speakers = {folder.name: read(sorted(folder.iterdir())) for folder in sorted(options.speakers.iterdir())}
    music = list(pieces(options.music))
    tagger, examples = Tagger(), Examples(speakers, music, 0)
    fit(tagger, *make(tagger, examples, options.examples), options.steps)
    fit_speakers(tagger, speakers, examples)
    print("Losses on new examples:", losses(tagger((new := make(tagger, examples, 500))[0].float()), new[1]).tolist())
    save_file({name: each.half().contiguous() for name, each in tagger.state_dict().items()}, WEIGHTS)


if __name__ == "__main__":
    main()
