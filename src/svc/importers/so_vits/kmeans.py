"""`kmeans.pt`: each speaker's cluster centres."""

from __future__ import annotations

import zipfile
from pathlib import Path

import numpy as np
import torch

from svc.errors import UserError
from svc.features.clusters import Clusters
from svc.importers.pickles import read_pickle
from svc.utils.files import atomic

_COMMENT = b"svc train-cluster"  # the format has no other place to say who wrote it


def read_kmeans(path: Path, speakers: list[str]) -> Clusters:
    """Read the clusters for a voice's `speakers`. The fork cuts a name at its last dot, so those are matched up."""
    stored = read_pickle(path, "Make the clusters again with `svc train-cluster -o clusters.safetensors`.")
    try:
        centres = {str(name): np.asarray(entry["cluster_centers_"], np.float32) for name, entry in stored.items()}
    except (AttributeError, IndexError, KeyError, TypeError, ValueError):
        raise UserError(f"{path} is not a cluster file. Make one with `svc train-cluster`.") from None
    for name in speakers:
        if name not in centres and (cut := name.rpartition(".")[0]) in centres:
            centres[name] = centres[cut]
    return Clusters(path, centres, "")


def write_kmeans(clusters: Clusters) -> None:
    stored = {
        name: {"n_features_in_": centres.shape[1], "_n_threads": 1, "cluster_centers_": centres}
        for name, centres in clusters.centres.items()
    }
    with atomic(clusters.path) as partial:
        with open(partial, "wb") as file:
            torch.save(stored, file)
        with zipfile.ZipFile(partial, "a") as archive:
            archive.comment = _COMMENT


def is_our_kmeans(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.comment == _COMMENT
    except zipfile.BadZipFile:
        return False
