"""Trains and packages a causal encoder, on what listen.py wrote. It suits only the content layers that taught it.

python recipes/live/train.py FOLDER OUTPUT [--steps 8000] [--resume FILE]
"""

import argparse
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch.nn import functional as F

from svc.importers.opening import open_model
from svc.inference.live.causal import TEACHER_KEY, teacher_checksum
from svc.models.causal_encoder import FUTURE_ROWS, PAST_ROWS, CausalEncoder
from svc.models.types import Controls
from svc.utils import devices, memory

RATE, WARMUP_STEPS, WEIGHT_DECAY, DROPOUT = 3e-3, 100, 0.1, 0.05
LAYERS = 10
WINDOWS, FRAMES, UNSCORED_FRAMES = 8, 96, 6
PLAIN_SHARE, PAUSE_WEIGHT, MEL_FEATURES = 0.5, 0.15, 160
SHARPENING = 1.5  # of quick changes, which are consonants. They hold little power, so a regression smooths them away
HELD_OUT = ("tsp-fa-", "kokoro-003-", "vocalset-m4-")
# The last rows are guesses at what has not been heard yet.
ROW_WEIGHTS = torch.tensor([1.0] * (PAST_ROWS - 2) + [0.5] * 2 + [0.2] * FUTURE_ROWS)


def joined(paths):
    """All features, and for each frame the rows that it is to predict."""
    takes = [load_file(path) for path in paths]
    features, bottleneck = (torch.cat([take[name] for take in takes]) for name in ("features", "bottleneck"))
    smooth = F.avg_pool1d(F.avg_pool1d(F.pad(bottleneck.T.float(), (2, 2)), 4, 1), 2, 1).T
    bottleneck = (bottleneck + SHARPENING * (bottleneck - smooth)).half()
    rows = F.pad(bottleneck, (0, 0, PAST_ROWS - 2, FUTURE_ROWS)).unfold(0, PAST_ROWS + FUTURE_ROWS, 2)
    return features, rows.transpose(1, 2)


def sensitivity(generator, rows):
    """A matrix that scales an error in the bottleneck by how far it moves many speakers' filters."""
    chosen = torch.randint(len(rows) - FRAMES, (64, 1)) + torch.arange(FRAMES // 2)
    bottleneck = rows[chosen, :2].flatten(1, 2).transpose(1, 2).float().requires_grad_()
    ones, speaker = (
        torch.ones_like(bottleneck[:, 0]),
        generator.speaker(torch.arange(64) % len(generator.speaker_table.weight)),
    )
    f0_hz, mask = ones * (100 + 150 * torch.rand(64, 1)), ones.unsqueeze(1)
    controls = Controls.plain(f0_hz, 0 * ones, f0_hz, ones * (torch.rand(64, 1) < 0.7), 0.06 * ones)
    latent = generator.flow.inverse(
        generator.prior.from_bottleneck(bottleneck, controls, speaker, mask).mean, speaker, mask
    )
    pulse_gain, _, noise_gain = generator.decoder.log_filters(latent, controls, speaker, mask)
    gains = torch.stack([pulse_gain, noise_gain])[..., generator.decoder.band_hz < 7000]
    direction = torch.randn_like(gains[..., ::6]).repeat_interleave(6, -1)[..., : gains.shape[-1]]
    slopes = torch.autograd.grad((gains * direction).sum(), bottleneck)[0].transpose(1, 2).flatten(0, 1)
    metric = slopes.T @ slopes
    return torch.linalg.cholesky(metric / metric.diag().mean() + PLAIN_SHARE * torch.eye(len(metric)))


def errors(model, features, rows, scaling):
    """The mean square error of each row. Pauses count for little, and a window's first frames lack their past."""
    level = F.max_pool1d(features[..., :MEL_FEATURES].float().amax(2), 5, 1, 2)
    weights = ((level - level.mean(1, keepdim=True)) * 4 + 1.5).clamp(PAUSE_WEIGHT, 1)[:, UNSCORED_FRAMES:, None]
    kept = (torch.rand(len(features), 1, features.shape[2]) > DROPOUT) / (1 - DROPOUT) if model.training else 1.0
    with devices.autocast(devices.choose_precision("auto", features.device), features.device):
        scaled = (model(features.float() * kept) - rows.float())[:, UNSCORED_FRAMES:] @ scaling
    squares = scaled.float().square().mean(3)
    return (squares * weights).sum((0, 1)) / weights.sum()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("output", type=Path, help="for base model N: src/svc/weights/causal-encoder-N.safetensors")
    parser.add_argument("--steps", type=int, default=8000)
    parser.add_argument("--resume", type=Path, help="weights to go on from, at a third of the rate")
    options = parser.parse_args()
    memory.keep_freed_memory()
    torch.manual_seed(0)
    paths = sorted(options.folder.glob("*.safetensors"))
    (features, rows), held_out = (
        joined(x for x in paths if x.name.startswith(HELD_OUT) == side) for side in (False, True)
    )
    model, base = CausalEncoder(features.shape[1], rows.shape[2], LAYERS), open_model("svc:base").voice()
    model.network.start_quiet(0.1)
    model.network.output.bias.data = rows[::50].float().mean(0).flatten()
    if options.resume:
        for block in model.network.blocks:  # a layer that the file lacks starts by changing nothing
            block.project.weight.data.zero_()
            block.project.bias.data.zero_()
        model.load_state_dict(load_file(options.resume), strict=False)
    rate = RATE / 3 if options.resume else RATE
    optimizer = torch.optim.AdamW(model.parameters(), rate, (0.9, 0.99), weight_decay=WEIGHT_DECAY, fused=True)
    scaling = sensitivity(base.generator, rows)
    variance = (held_out[1][:, 0].float() @ scaling).var(0).mean()
    for step in range(1, options.steps + 1):
        chosen = torch.randint(len(features) - FRAMES, (WINDOWS, 1)) + torch.arange(FRAMES)
        loss = errors(model.train(), features[chosen], rows[chosen], scaling) @ ROW_WEIGHTS / ROW_WEIGHTS.sum()
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.param_groups[0]["lr"] = rate * min(step / WARMUP_STEPS, 1, 1.5 * (1 - step / options.steps))
        optimizer.step()
        if step % (options.steps // 10) == 0:
            with torch.no_grad():
                shares = errors(model.eval(), held_out[0][None], held_out[1][None], scaling) / variance
            print(step, f"loss {loss.item() / variance:.3f}; held out, by row:", shares.numpy().round(2), flush=True)
            weights = {name: x.half() for name, x in model.state_dict().items()}
            save_file(weights, options.output, {TEACHER_KEY: teacher_checksum(base)})


if __name__ == "__main__":
    main()
