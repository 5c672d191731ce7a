"""Writes indexes with faiss, and searches them. This runs in RVC's environment."""

import faiss
import numpy as np


def index(vectors, target, lists=None, probes=1, added=None, queries=None):
    """Write an index as RVC does, of the first `added` vectors. For `queries`, save faiss's neighbours beside it."""
    vectors = np.load(vectors)
    lists = min(int(16 * np.sqrt(len(vectors))), len(vectors) // 39) if lists is None else lists
    built = faiss.index_factory(vectors.shape[1], f"IVF{lists},Flat" if lists else "Flat")
    built.train(vectors)
    if lists:
        faiss.extract_index_ivf(built).nprobe = probes
    built.add(vectors[:added])
    faiss.write_index(built, target)
    if queries:
        distances, rows = built.search(np.load(queries), 8)
        np.savez(f"{target}.npz", distances=np.where(rows < 0, np.inf, distances), sums=vectors.sum(1)[rows])
