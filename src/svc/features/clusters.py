"""Cluster blending: pulls content features towards typical ones of the target, trading clarity for likeness."""

from __future__ import annotations

import json
from pathlib import Path
from typing import NamedTuple, Sequence

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from svc.errors import UserError
from svc.features.feature_index import FeatureIndex
from svc.utils.files import atomic

VERSION = 1
UNPROTECTED = 0.5


class Clusters(NamedTuple):
    path: Path
    centres: dict[str, np.ndarray]  # by speaker, `[clusters, width]`
    encoder_fingerprint: str  # empty if unknown

    def of(self, speaker: str, width: int, fingerprint: str) -> np.ndarray:
        """Return a speaker's centres, having checked that they fit the voice's encoder."""
        again = "Make it again with `svc train-cluster`."
        if speaker not in self.centres:
            raise UserError(f"{self.path} has clusters for {', '.join(self.centres)}, but not for {speaker}. {again}")
        centres = self.centres[speaker]
        if centres.shape[1:] != (width,) or self.encoder_fingerprint not in ("", fingerprint):
            raise UserError(f"{self.path} was made from other content features than this voice's. {again}")
        if not len(centres) or not np.isfinite(centres).all():
            raise UserError(f"{self.path} is damaged. {again}")
        return centres


class Retrieval(NamedTuple):
    known: np.ndarray | FeatureIndex  # one speaker's centres, or a voice's index
    ratio: float
    protect: float = UNPROTECTED  # below that, the share of the change that an unvoiced frame keeps

    def blend(self, content: np.ndarray) -> np.ndarray:
        """Move each of `[frames, width]` that share of the way to its nearest centre, or to its neighbours' mean."""
        if isinstance(self.known, FeatureIndex):
            typical = self.known.typical(content)
        else:
            typical = self.known[(np.square(self.known).sum(1) - 2 * content @ self.known.T).argmin(1)]
        return content + np.float32(self.ratio) * (typical - content)

    def protected(self, own: np.ndarray, blended: np.ndarray, voiced: np.ndarray) -> np.ndarray:
        """Take consonants and breaths part of the way back. Frames beyond the end of `voiced` are like its last."""
        if self.protect >= UNPROTECTED:
            return blended
        voiced = np.pad(voiced, (0, len(own) - len(voiced)), "edge")
        return np.where(voiced[:, None], blended, own + np.float32(self.protect) * (blended - own))


def fit_centres(clips: Sequence[np.ndarray], count: int, batch_size: int | None, streamed: bool) -> np.ndarray:
    """Run k-means on the frames of `clips`: exact with no `batch_size`, and one batch in memory if `streamed`."""
    from sklearn.cluster import KMeans, MiniBatchKMeans

    if batch_size is None:
        model = KMeans(count, n_init=1, random_state=0)
    else:
        model = MiniBatchKMeans(count, batch_size=batch_size, max_iter=80, n_init=1, random_state=0)
    if batch_size is None or not streamed:
        return model.fit(np.concatenate(clips, dtype=np.float32)).cluster_centers_
    held: list[np.ndarray] = []
    for number, clip in enumerate(clips, 1):
        held.append(clip)
        if sum(map(len, held)) >= max(batch_size, count) or number == len(clips):
            model.partial_fit(np.concatenate(held, dtype=np.float32))
            held = []
    return model.cluster_centers_


def write_clusters(clusters: Clusters) -> None:
    header = {"version": VERSION, "encoder_fingerprint": clusters.encoder_fingerprint}
    with atomic(clusters.path) as partial:
        partial.write_bytes(save(clusters.centres, {"svc_clusters": json.dumps(header)}))


def are_clusters(path: Path) -> bool:
    try:
        read_clusters(path)
    except UserError:
        return False
    return True


def read_clusters(path: Path) -> Clusters:
    try:
        with safe_open(str(path), "np") as file:
            header = json.loads(file.metadata()["svc_clusters"])
            if header["version"] != VERSION:
                raise UserError(f"{path} has version {header['version']}, but this svc reads {VERSION}. Upgrade svc.")
            centres = {name: file.get_tensor(name) for name in list(file.keys())}
            return Clusters(path, centres, header["encoder_fingerprint"])
    except (SafetensorError, OSError, KeyError, TypeError, ValueError):
        raise UserError(
            f"{path} is missing, damaged or not a cluster file. Make one with `svc train-cluster`."
        ) from None
