"""Training and synthesis on random input, for timing."""

import torch

from svc.checkpoint.model_file import Speaker, VoiceInfo
from svc.data.batches import Batch
from svc.models.types import Controls

WIDTH = 768


def voice_info(config, width=WIDTH):
    return VoiceInfo(config, [Speaker("a", None, None, None)], width, "")


def training(config, frames, precision, device_type="cpu", width=WIDTH):
    """A module, and a batch for it."""
    from svc.training.module import VoiceModule

    items, kept, hop = config.train.step_size, config.train.segment_frames, config.audio.hop
    ones, audio = torch.ones(items, frames), 0.1 * torch.randn(items, frames * hop)
    curves, speakers = (220 * ones, 0 * ones, *[ones] * 5), torch.zeros(items, dtype=torch.long)
    segment = torch.arange(kept).repeat(items, 1), audio[:, : kept * hop]
    batch = Batch(audio, torch.rand(items, frames, width), *curves, speakers, *segment, torch.ones(items))
    return VoiceModule(voice_info(config, width), precision, device_type), batch


def synthesis(generator, config, frames, device="cpu"):
    """A function that makes that many frames of audio, and waits for them."""
    ones, content = torch.ones(1, frames, device=device), torch.randn(1, WIDTH, frames, device=device)
    controls = Controls.plain(220 * ones, 0 * ones, 220 * ones, ones, ones)
    speaker = generator.speaker(torch.tensor([0], device=device)).detach()

    @torch.inference_mode()
    def work():
        shapes = (1, config.model.latent, frames), (1, frames * config.audio.hop)
        return generator(content, controls, speaker, *(torch.randn(shape, device=device) for shape in shapes)).cpu()

    return work
