"""Reads the index files that faiss writes, of the kinds that store their vectors whole."""

from __future__ import annotations

import struct
from typing import IO

import numpy as np

from svc import limits
from svc.errors import UserError, option
from svc.features.feature_index import FeatureIndex
from svc.importers.rvc.packages import Member

_HEADER = "<iqqq?i"  # the width, the count, two unused numbers, whether it is trained, and the metric
_EUCLIDEAN = 1


class _Reader:
    def __init__(self, file: IO[bytes], size: int) -> None:
        self._file, self.left = file, size

    def values(self, layout: str) -> tuple[int, ...]:
        return struct.unpack(layout, self.array("u1", struct.calcsize(layout)).tobytes())

    def array(self, kind: str, count: int | None = None) -> np.ndarray:
        """Read so many numbers, or as many as the file says next."""
        size = np.dtype(kind).itemsize * (self.values("<Q")[0] if count is None else count)
        self.left -= size
        if size < 0 or self.left < 0:
            raise ValueError("it is cut short")
        return np.frombuffer(self._file.read(size), kind)

    def tag(self) -> bytes:
        return self.array("u1", 4).tobytes()

    def header(self) -> tuple[int, int]:
        width, count, _, _, _, metric = self.values(_HEADER)
        if metric != _EUCLIDEAN or width < 1 or count < 0:
            raise ValueError("its header is not one that RVC writes")
        return width, count


def read_index(member: Member, width: int | None = None) -> FeatureIndex:
    """Read an index, for a voice whose features have that `width`."""
    without = f"To do without it, add {option('cluster_ratio', 0)}, or move it away from the voice."
    with member.open(limits.INDEX_BYTES) as (file, size):
        reader = _Reader(file, size)
        try:
            if (kind := reader.tag()) not in (b"IwFl", b"IxF2"):
                cause = (
                    "holds compressed vectors, which svc cannot read" if kind[:2] in (b"Iw", b"Ix") else "is no index"
                )
                raise UserError(f"{member} {cause}. Train the index again in RVC. {without}")
            index = _in_lists(reader) if kind == b"IwFl" else FeatureIndex.flat(_flat(reader))
            if not len(index.vectors):
                raise UserError(f"{member} holds no vectors. Use the index whose name begins with added_.")
            index.check()
        except ValueError as error:
            raise UserError(f"{member} is damaged ({error}). Download it again. {without}") from None
    if width not in (None, index.width):
        raise UserError(
            f"{member} was made for another voice: its features have {index.width} numbers, not {width}. {without}"
        )
    return index


def _flat(reader: _Reader) -> np.ndarray:
    width, count = reader.header()
    if len(vectors := reader.array("<f4")) != width * count:
        raise ValueError("its sizes disagree")
    return vectors.reshape(count, width)


def _in_lists(reader: _Reader) -> FeatureIndex:
    (width, count), (lists, probes) = reader.header(), reader.values("<QQ")
    if reader.tag() != b"IxF2" or (centroids := _flat(reader)).shape != (lists, width):
        raise ValueError("its centroids are missing")
    (map_kind,), _ = reader.values("<b"), reader.array("<i8")  # a map from ids to places, which is not needed
    if map_kind == 2:
        reader.array("<i8", 2 * reader.values("<Q")[0])
    if reader.tag() != b"ilar" or reader.values("<QQ") != (lists, 4 * width):
        raise ValueError("its lists are missing")
    layout, sizes = reader.tag(), reader.array("<i8")
    if layout == b"sprs":  # pairs of a list's number and its size
        numbers, stated, sizes = sizes[0::2], sizes[1::2], np.zeros(lists, np.int64)
        sizes[numbers % max(1, lists)] = stated
    if len(sizes) != lists or sum(sizes.tolist()) != count or sizes.min(initial=0) < 0:
        raise ValueError("its sizes disagree")
    if count * (4 * width + 8) > reader.left:
        raise ValueError("it is cut short")
    vectors, ends = np.empty((count, width), np.float32), np.cumsum(sizes)
    for size, end in zip(sizes.tolist(), ends.tolist()):
        vectors[end - size : end] = reader.array("<f4", size * width).reshape(size, width)
        reader.array("<i8", size)  # their ids
    return FeatureIndex(centroids, vectors, ends, probes)
