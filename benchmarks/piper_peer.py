"""Runs in Piper's own environment, for piper_voices.py. Prints JSON.

piper_peer.py ids VOICE.onnx TEXT_FILE     the ids of each sentence of each line
piper_peer.py export VOICE.onnx OUT.onnx   a small random voice of three speakers, with VOICE's symbols
"""

import json
import sys
from pathlib import Path


def ids(voice_file, text_file):
    from piper import PiperVoice

    voice = PiperVoice.load(voice_file)
    lines = Path(text_file).read_text("utf-8").splitlines()
    return [[voice.phonemes_to_ids(sentence) for sentence in voice.phonemize(line) if sentence] for line in lines]


def export(voice_file, output):
    import torch
    from piper.train.vits.models import SynthesizerTrn

    torch.manual_seed(0)
    sizes = 256, 513, 32, 48, 64, 96, 2, 3, 3, 0.1, "2", (3, 5), ((1, 2), (2, 6)), (8, 8, 4), 64, (16, 16, 8)
    network = SynthesizerTrn(*sizes, n_speakers=3, gin_channels=24).eval()
    network.dec.remove_weight_norm()
    for parameter in network.parameters():
        parameter.data += 0.03 * torch.randn_like(parameter)
    network.forward = lambda text, length, scales, sid: network.infer(text, length, sid, *scales.unbind())[0]
    example = torch.randint(100, (1, 50)), torch.tensor([50]), torch.tensor([0.5, 1, 0.5]), torch.tensor([0])
    names = {"input_names": ["input", "input_lengths", "scales", "sid"], "output_names": ["output"]}
    axes = {"input": {1: "phonemes"}, "output": {2: "time"}}
    torch.onnx.export(network, example, output, opset_version=15, dynamic_axes=axes, dynamo=False, **names)
    card = json.loads(Path(f"{voice_file}.json").read_text("utf-8"))
    card.update(num_speakers=3, speaker_id_map={"a": 0, "b": 1, "c": 2})
    Path(f"{output}.json").write_text(json.dumps(card), "utf-8")


print(json.dumps({"ids": ids, "export": export}[sys.argv[1]](*sys.argv[2:])))
