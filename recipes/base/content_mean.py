"""Measures the mean content of many voices, which the first base model's voices subtract when they convert.

    python recipes/base/content_mean.py SPEAKERS

SPEAKERS is what gather.py wrote. Each speaker's first take counts.
"""

import argparse
from pathlib import Path

import numpy as np
import soundfile
from safetensors.numpy import save_file
from takes import HOP

from svc.config.bases import FIRST_BASE, bases
from svc.dsp.level import SOUNDING_RMS, frame_rms, levelling_gain
from svc.features.encoders import load_encoder
from svc.features.preprocessors import preprocessor_for


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("speakers", type=Path)
    base, means = bases()[FIRST_BASE], []
    encoder, preprocessor = load_encoder(base.config.content), preprocessor_for(base.config)
    for path in sorted(parser.parse_args().speakers.glob("*/000.flac")):
        samples, _ = soundfile.read(path, dtype="float32")
        samples *= levelling_gain(frame_rms(samples, HOP))
        sounding = np.flatnonzero(frame_rms(samples, HOP) > SOUNDING_RMS)
        content = preprocessor.content_of(samples, encoder)
        means.append(preprocessor.content_at(content, sounding, len(samples) // HOP).mean(0))
    save_file({"mean": np.mean(means, 0)}, base.mean_path)


if __name__ == "__main__":
    main()
