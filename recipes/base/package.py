"""Turns the base model's run into the file that ships in the package.

    python recipes/base/package.py RUN VERSION

It stores float16, and replaces the speakers with the averages of groups of similar ones, so that
no row is one person's voice. The file holds the run's shape, with sing-fast's recipe for fine-tuning.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from sklearn.cluster import KMeans

from svc.checkpoint.model_file import SPEAKER_TABLE, Speaker, write_model_file
from svc.checkpoint.runs import find_model
from svc.config import apply_settings, load_config
from svc.config.bases import FOLDER
from svc.config.load import SHAPE_SECTIONS

GROUPS = 64
FEWEST_PEOPLE = 3


def person(speaker):
    """Who a speaker is, at whatever speed."""
    return speaker.name if speaker.name.startswith("kokoro") else speaker.name.rpartition("-")[0]


def blended(speakers, table):
    """Average the people nearest to each of some centres. Returns them as speakers, lowest first, and their rows."""
    kept = [number for number, speaker in enumerate(speakers) if not speaker.name.endswith("-sung")]  # by a vocoder
    speakers, table = [speakers[number] for number in kept], table[kept]
    centres = KMeans(min(GROUPS, len(table)), n_init=4, random_state=0).fit(table.numpy()).cluster_centers_
    blends = []
    for centre in torch.from_numpy(centres):
        nearest = {}
        for number in (table - centre).norm(dim=1).argsort().tolist():
            nearest.setdefault(person(speakers[number]), number)
        members = list(nearest.values())[:FEWEST_PEOPLE]
        ranges = [[speakers[n].low_hz, speakers[n].median_hz, speakers[n].high_hz] for n in members]
        blends.append((np.exp(np.log(ranges).mean(0)).round().tolist(), table[members].mean(0)))
    blends.sort(key=lambda blend: blend[0][1])
    named = [Speaker(f"blend-{number:02d}", *hz) for number, (hz, _) in enumerate(blends)]
    return named, torch.stack([row for _, row in blends])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", type=Path)
    parser.add_argument("version", type=int)
    options = parser.parse_args()
    model, recipe = find_model(options.run), load_config()
    file, name = FOLDER / f"base-{options.version}.safetensors", f"svc:base-{options.version}"
    shape = {section: getattr(model.info.config, section) for section in SHAPE_SECTIONS}
    own = {"train.init_from": name, "model.prior.dropout": recipe.model.prior.dropout}
    config = apply_settings(recipe.model_copy(update=shape), own)
    generator = model.tensors("generator")
    speakers, generator[SPEAKER_TABLE] = blended(model.info.speakers, generator[SPEAKER_TABLE])
    groups = {"generator": generator, "discriminator": model.tensors("discriminator")}
    halved = {group: {name: value.half() for name, value in named.items()} for group, named in groups.items()}
    info = replace(model.info, config=config, speakers=speakers, run_id="", base=name)
    write_model_file(file, info, halved, steps=model.steps)
    print(f"Wrote {file}: {file.stat().st_size / 1e6:.1f} MB. Name {name} in configs/sing-fast.yaml.")


if __name__ == "__main__":
    main()
