"""The peers' half of speed.py, run by each peer's own interpreter in the shared folder: TASK RUNS [ARGUMENT]."""

import json
import sys
from pathlib import Path

from common import median_seconds, time_steps

ITEMS, FRAMES, NETWORK_FRAMES = 4, 400, 861
GPU_WARM_UP = 5  # steps, for cuDNN's autotuning, the compiler and the CUDA graph


def models(_):
    """A full-size checkpoint and a ContentVec, both random."""
    import torch
    from so_vits_peer import HubertConfig, utils, write_model

    torch.manual_seed(0)
    with torch.no_grad():
        utils.HubertModelWithFinalProj(HubertConfig()).save_pretrained("lengyue233/content-vec-best")
        write_model(Path("full"), "so-vits-svc-4.0v1", {})
    return {}


def network(runs):
    import torch
    from so_vits_svc_fork.inference.core import Svc

    model = Svc(net_g_path="full/G_1.pth", config_path="full/config.json", device="cpu").net_g
    content, voiced = torch.randn(1, 768, NETWORK_FRAMES), torch.ones(1, NETWORK_FRAMES)
    with torch.no_grad():
        return {
            "seconds": median_seconds(lambda: model.infer(content, 220 * voiced, voiced, torch.tensor([[0]])), runs)
        }


def step(runs, items=ITEMS, accelerator="cpu", precision="32"):
    import torch
    from lightning.pytorch.loggers import TensorBoardLogger
    from so_vits_svc_fork import utils
    from so_vits_svc_fork.train import VitsLightning

    items = int(items)
    settings = utils.get_hparams(Path(utils.__file__).parent / "preprocessing/config_templates/so-vits-svc-4.0v1.json")
    settings.model_dir = "nothing"
    module = VitsLightning(**settings)
    module.on_train_start = module.on_train_end = lambda: None  # they resume and save
    voiced, lengths = torch.ones(items, FRAMES), torch.full((items,), FRAMES)
    content, spectrum, mel = (torch.rand(items, width, FRAMES) for width in (768, 1025, 80))
    audio, speaker = 0.1 * torch.randn(items, 1, FRAMES * 512), torch.zeros(items, 1, dtype=torch.long)
    batch = content, 220 * voiced, spectrum, mel, audio, speaker, lengths, voiced
    options = {"accelerator": accelerator, "precision": precision, "benchmark": True}
    warm_up = 1 if accelerator == "cpu" else GPU_WARM_UP
    batches = iter([batch if accelerator == "cpu" else [field.pin_memory() for field in batch]] * (runs + warm_up))
    return {"seconds": time_steps(module, batches, warm_up, logger=TensorBoardLogger("curves"), **options)}


def speak(runs, voice_file, page):
    from piper import PiperVoice

    voice, text, lengths = PiperVoice.load(voice_file), Path(page).read_text("utf-8"), []
    seconds = median_seconds(
        lambda: lengths.append(sum(len(x.audio_float_array) for x in voice.synthesize(text))), runs
    )
    return {"seconds": seconds, "audio": sum(lengths) / len(lengths) / voice.config.sample_rate}


if __name__ == "__main__":
    task = {each.__name__: each for each in (models, network, step, speak)}[sys.argv[1]]
    print(json.dumps(task(int(sys.argv[2]), *sys.argv[3:])))
