"""A voice's own content features, in lists by their nearest centroid. RVC calls this the index."""

from __future__ import annotations

import zlib
from typing import Mapping

import numpy as np

NEIGHBOURS = 8
_MOST_PROBES = 64
_MOST_DISTANCES = 1 << 24  # in memory at once


class FeatureIndex:
    """`vectors` holds the lists one after another, and `ends` says where each stops. A search reads `probes` lists."""

    def __init__(self, centroids: np.ndarray, vectors: np.ndarray, ends: np.ndarray, probes: int) -> None:
        self.centroids, self.vectors, self.ends = centroids, vectors, ends
        self.probes = max(1, min(probes, len(centroids), _MOST_PROBES))
        self._lengths = _squared_lengths(centroids), _squared_lengths(vectors)

    @classmethod
    def flat(cls, vectors: np.ndarray) -> FeatureIndex:
        return cls(np.zeros((1, vectors.shape[1]), np.float32), vectors, np.array([len(vectors)]), 1)

    @classmethod
    def of_arrays(cls, arrays: Mapping[str, np.ndarray]) -> FeatureIndex:
        index = cls(arrays["centroids"], arrays["vectors"], arrays["ends"], int(arrays["probes"][0]))
        index.check()
        return index

    def arrays(self) -> dict[str, np.ndarray]:
        return {
            "centroids": self.centroids,
            "vectors": self.vectors,
            "ends": self.ends,
            "probes": np.array([self.probes]),
        }

    def check(self) -> None:
        """Raise ValueError unless it can be searched."""
        fits = self.ends.shape == self.centroids.shape[:1] and self.centroids.shape[1:] == self.vectors.shape[1:]
        if not (fits and self.ends.dtype.kind == "i" and self.ends[-1:].tolist() == [len(self.vectors)]):
            raise ValueError("its sizes disagree")
        if not all(np.isfinite(each).all() for each in self._lengths):
            raise ValueError("it holds NaN")

    @property
    def width(self) -> int:
        return self.vectors.shape[1]

    def __repr__(self) -> str:
        """This stands for it in a take's checksum."""
        return f"FeatureIndex({self.vectors.shape}, {self.probes}, {zlib.crc32(self._lengths[1].tobytes())})"

    def search(self, content: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Find the nearest vectors to each of `[frames, width]`, nearest first.

        Returns their squared distances and their rows, each `[frames, NEIGHBOURS]`. A missing one is infinitely far.
        """
        distances, rows = np.full((len(content), NEIGHBOURS), np.inf), np.zeros((len(content), NEIGHBOURS), np.int64)
        probed = _nearest(self._lengths[0] - 2 * content @ self.centroids.T, self.probes)
        for number in np.unique(probed):
            first, stop = self.ends[number - 1] if number else 0, self.ends[number]
            asking = np.flatnonzero((probed == number).any(1))
            for frames in (
                np.array_split(asking, 1 + len(asking) * (stop - first) // _MOST_DISTANCES) if stop > first else ()
            ):
                rough = self._lengths[1][first:stop] - 2 * content[frames] @ self.vectors[first:stop].T
                found = first + _nearest(rough, NEIGHBOURS)
                exact = np.square(self.vectors[found] - content[frames, None]).sum(2)  # the products lose small ones
                both = np.hstack([distances[frames], exact]), np.hstack([rows[frames], found])
                order = both[0].argsort(1)[:, :NEIGHBOURS]
                distances[frames], rows[frames] = (np.take_along_axis(each, order, 1) for each in both)
        return distances, rows

    def typical(self, content: np.ndarray) -> np.ndarray:
        """Average each frame's neighbours, by the inverse square of their squared distance. With none, it stays."""
        distances, rows = self.search(content)
        weights = np.maximum(distances, 1e-12) ** -2
        total = weights.sum(1, keepdims=True)
        mean = np.einsum("fn,fnw->fw", (weights / np.maximum(total, 1e-300)).astype(np.float32), self.vectors[rows])
        return np.where(total > 0, mean, content)


def _squared_lengths(vectors: np.ndarray) -> np.ndarray:
    return np.einsum("nw,nw->n", vectors, vectors)


def _nearest(distances: np.ndarray, count: int) -> np.ndarray:
    """Give the columns of each row's `count` smallest values, or all of them, in any order."""
    count = min(count, distances.shape[1])
    return distances.argpartition(count - 1, 1)[:, :count]
