"""Chooses what a voice's content is blended with: the clusters or the index that were given, or its own index."""

from __future__ import annotations

from pathlib import Path
from typing import Callable

from svc.checkpoint.model_file import Speaker, VoiceInfo
from svc.errors import UserError, option
from svc.features.clusters import UNPROTECTED, Clusters, Retrieval, read_clusters
from svc.features.encoders import ContentEncoder
from svc.features.feature_index import FeatureIndex
from svc.importers.kinds import is_rvc_index, require_kind
from svc.importers.rvc.faiss_file import read_index
from svc.importers.rvc.packages import Member
from svc.importers.so_vits.kmeans import read_kmeans
from svc.inference.tuning import Tuning

_INDEX_RATIO, _INDEX_PROTECT = 0.75, 0.33  # RVC's defaults


def retrieval_for(
    tuning: Tuning,
    info: VoiceInfo,
    speaker: Speaker,
    own_index: Callable[[], FeatureIndex | None],
    encoder: Callable[[], ContentEncoder],
) -> Retrieval | None:
    given, ratio, protect = tuning.clusters, tuning.cluster_ratio, tuning.protect
    if given and (isinstance(given, Clusters) or not is_rvc_index(Path(given))):
        clusters = given if isinstance(given, Clusters) else _clusters(Path(given), info)
        centres = clusters.of(speaker.name, encoder().width, encoder().fingerprint)
        return Retrieval(centres, ratio or 0.0, UNPROTECTED if protect is None else protect)
    if ratio == 0:
        return None
    if (index := read_index(Member(Path(given)), info.content_width) if given else own_index()) is None:
        if ratio:
            raise UserError(
                f"{option('cluster_ratio')} needs clusters to blend with. Make them with `svc train-cluster`, and "
                f"give them, or an RVC voice's index, with {option('clusters')}."
            )
        return None
    if protect is None:
        protect = _INDEX_PROTECT
    return Retrieval(
        index, _INDEX_RATIO if ratio is None else ratio, protect if info.config.takes_pitch else UNPROTECTED
    )


def _clusters(path: Path, info: VoiceInfo) -> Clusters:
    require_kind(path, "clusters")
    names = [speaker.name for speaker in info.speakers]
    return read_clusters(path) if path.suffix == ".safetensors" else read_kmeans(path, names)
