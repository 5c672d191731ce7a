"""Things that tests in several folders need."""

import os
import struct
import subprocess
import sys
from pathlib import Path

import lightning as L
import numpy as np
import pytest
import soundfile
import torch
from click.testing import CliRunner

from svc.audio import synthetic
from svc.checkpoint.model_file import Speaker, VoiceInfo
from svc.cli import main
from svc.config import load_config
from svc.config.schema import ContentConfig
from svc.data.batches import Batch
from svc.dsp.pitch import frame_phase
from svc.features.encoders import load_encoder
from svc.models.types import Controls
from svc.training.module import VoiceModule

TINY = Path(__file__).with_name("tiny.yaml")
WIDTH = 32
WARNINGS_ARE_ERRORS = sys.version_info >= (3, 12)  # older Pythons get older libraries, which warn about each other

GAN = ["train.adversarial_start=0", "train.warmup_steps=0"]
ATTENTION = ["model.prior={kind: attention, channels: 16, layers: 2, feed_forward_channels: 24}"]
HIFI_GAN = [
    "model.decoder={kind: hifi-gan, channels: 16, upsample_rates: [8, 4, 4], upsample_kernels: [16, 8, 8], "
    "block_kernels: [3, 5], block_dilations: [[1, 3], [1, 2]]}"
]
FULL_SIZE_PARTS = [
    *ATTENTION,
    "model.prior={loudness: true, pitch_predictor: true}",
    "model.posterior={kind: wavenet, channels: 8, layers: 2}",
    "model.flow={kind: wavenet, couplings: 2, channels: 8, layers: 2}",
    "model.decoder={kind: istft, channels: 16, upsample_rates: [4, 2], upsample_kernels: [8, 4], merge: fixed, "
    "block_kernels: [3], block_dilations: [[1, 3]], block_depth: 1}",
    "discriminator={kind: full, periods: [3], period_channels: [4, 8], wave_channels: [4, 8, 8]}",
]
BASE_PARTS = [
    "model.prior={content_layers: 1, content_channels: 12, modulated: true}",
    "model.decoder={modulated: true, subframes: 2, breath_depth: 0.7, noise_bands: 8}",
    "model={expression: true, posterior: {detail: true}}",
    "loss={extension: 20, envelope: 15}",
]
ARCHITECTURES = pytest.mark.parametrize(
    "architecture", [BASE_PARTS, HIFI_GAN, FULL_SIZE_PARTS], ids=["default", "hifi-gan", "full-size parts"]
)


def svc(*arguments, status=0):
    """Run a command in this process and return what it printed. A traceback fails the test."""
    result = CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def start_svc(*arguments):
    command = [sys.executable, "-m", "svc", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def reference(*parts):
    path = Path(os.environ.get("SVC_TEST_DATA", Path(__file__).parents[2] / "shared"), *parts)
    if not path.exists():
        pytest.skip(f"{path} is absent; set SVC_TEST_DATA")
    return path


def write_song(path, seed, seconds=1.5, singer=synthetic.ALTO):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, synthetic.sing(singer, seconds, seed), synthetic.SAMPLE_RATE)
    return path


def tone(f0_hz, seconds, rate=16000, harmonics=8):
    """A sawtooth-like tone. `f0_hz` is a number, or a value per sample."""
    f0_hz = np.broadcast_to(f0_hz, round(seconds * rate))
    angle = 2 * np.pi * np.cumsum(f0_hz) / rate
    wave = sum(np.sin(k * angle) / k * (k * f0_hz < 0.45 * rate) for k in range(1, harmonics + 1))
    return (0.1 * wave).astype(np.float32)


def decibels(samples):
    return 10 * np.log10(np.mean(np.square(samples, dtype=float)))


def with_checksum(data):
    """As a TFRecord file holds a length or a record."""
    import google_crc32c  # of the tts extra

    crc = google_crc32c.value(data)
    return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def tiny_config(*settings):
    return load_config(TINY, settings)


def tiny_module(*settings, precision="32"):
    torch.manual_seed(0)
    speakers = [Speaker(name, 100.0, 200.0, 400.0) for name in "ab"]
    return VoiceModule(VoiceInfo(tiny_config(*settings), speakers, WIDTH, ""), precision, "cpu")


def fit(module, batches):
    trainer = L.Trainer(accelerator="cpu", max_epochs=1, barebones=True)
    torch.manual_seed(1)
    trainer.fit(module, iter(batches))


def shake(network):
    """Move every weight off its initial value, so that layers which start at zero matter too."""
    with torch.no_grad():
        for parameter in network.parameters():
            parameter.add_(0.05 * torch.randn_like(parameter))
    return network


def random_batch(config, size=None, seed=0):
    """The last item is half padding."""
    train, hop, random = config.train, config.audio.hop, torch.Generator().manual_seed(seed)
    size, frames, kept = size or train.batch_size, train.window_frames, train.segment_frames
    mask = torch.ones(size, frames)
    mask[-1, frames // 2 :] = 0
    audio = 0.1 * torch.randn(size, frames * hop, generator=random) * mask.repeat_interleave(hop, 1)
    f0_hz = 150 + 100 * torch.rand(size, frames, generator=random)
    return Batch(
        audio=audio,
        content=torch.randn(size, frames, WIDTH, generator=random),
        f0_hz=f0_hz,
        phase=torch.from_numpy(frame_phase(f0_hz.numpy(), config.audio.frame_rate)),
        voiced=(torch.rand(size, frames, generator=random) > 0.3) * mask,
        rms=0.1 * mask,
        effort=torch.sin(f0_hz) * mask,
        breathiness=torch.cos(f0_hz) * mask,
        mask=mask,
        speaker=torch.arange(size) % 2,
        segment=torch.arange(frames - kept, frames).repeat(size, 1),
        segment_audio=audio[:, (frames - kept) * hop :],
        bandwidth=1 - torch.arange(size) % 2 / 2,
    )


def synthesise(generator, frames, hop=128, latent=8, device="cpu"):
    """What a tiny generator makes of seeded inputs."""
    random, ones = torch.Generator().manual_seed(0), torch.ones(1, frames, device=device)
    shapes = (1, WIDTH, frames), (1, latent, frames), (1, frames * hop)
    content, *noises = (torch.randn(shape, generator=random).to(device) for shape in shapes)
    with torch.inference_mode():
        controls = Controls.plain(220 * ones, 0 * ones, 220 * ones, ones, 0.1 * ones)
        return generator(content, controls, generator.speaker(torch.tensor([0], device=device)), *noises).cpu().numpy()


def open_encoder(model, layer, device="cpu", precision="32"):
    return load_encoder(ContentConfig(encoder=model, layer=layer, centring=0), device, precision=precision)


def save_whisper(folder, head="Model", positions=1500):
    """As `save_encoder`. Returns the model's encoder."""
    import transformers

    torch.manual_seed(0)
    sizes = {"layers": 3, "attention_heads": 2, "ffn_dim": 48}
    config = transformers.WhisperConfig(
        d_model=WIDTH,
        vocab_size=8,
        max_source_positions=positions,
        **dict.fromkeys(("pad_token_id", "bos_token_id", "eos_token_id", "decoder_start_token_id"), 0),
        **{f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sizes.items()},
    )
    model = shake(getattr(transformers, f"Whisper{head}")(config).eval())
    model.save_pretrained(folder)
    return model.get_encoder()


def save_encoder(folder, family="Wav2Vec2", head="Model", seed=0, shaken=True, **settings):
    """A small random encoder, written by transformers itself. Returns the model."""
    import transformers

    torch.manual_seed(seed)
    config = getattr(transformers, f"{family}Config")(
        num_attention_heads=2,
        intermediate_size=48,
        conv_dim=[16] * 7,
        num_conv_pos_embeddings=16,
        num_conv_pos_embedding_groups=4,
        **{"hidden_size": WIDTH, "num_hidden_layers": 3, **settings},
    )
    model = getattr(transformers, family + head)(config).eval()
    (shake(model) if shaken else model).save_pretrained(folder)
    return model


def band(seconds, rate=22050, seed=0):
    """Chords, a bass and drums, as `[samples, 2]` with another balance on each side."""
    random, time = np.random.default_rng(seed), np.arange(round(seconds * rate)) / rate
    roots = 110 * 2 ** (np.array([0, 5, 7, 3])[(time // 1).astype(int) % 4] / 12)
    chords = sum(tone(roots * 2 ** (step / 12), seconds, rate) for step in (12, 16, 19, 24)) * np.exp(-2 * (time % 0.5))
    drums = 0.1 * random.standard_normal(len(time)) * np.exp(-40 * (time % 0.25))
    low = tone(roots / 2, seconds, rate, 3) + 0.3 * np.sin(2 * np.pi * 55 * time) * np.exp(-20 * (time % 0.5))
    return (0.4 * np.stack([chords + 0.5 * drums + low, 0.5 * chords + drums + low], 1)).astype(np.float32)


def strongest_hz(samples, rate, low_hz=0, high_hz=np.inf):
    hz = np.fft.rfftfreq(8 * len(samples), 1 / rate)
    spectrum = np.abs(np.fft.rfft(samples * np.hanning(len(samples)), 8 * len(samples)))
    return hz[(spectrum * (hz > low_hz) * (hz < high_hz)).argmax()]


def reverberant(samples, rate, decibels, seconds):
    time = np.arange(round(seconds * rate)) / rate
    tail = np.random.default_rng(0).standard_normal(len(time)) * 1e-3 ** (time / seconds) * (time > 0.01)
    response = np.r_[1, tail * 10 ** (decibels / 20) / np.linalg.norm(tail)]
    size = len(samples) + len(response)
    return np.fft.irfft(np.fft.rfft(samples, size) * np.fft.rfft(response, size), size).astype(np.float32)
