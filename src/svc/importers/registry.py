"""The formats that svc opens."""

from __future__ import annotations

from pathlib import Path

from svc.importers.base import Importer
from svc.importers.own_formats import OnnxImporter, SafetensorsImporter
from svc.importers.piper.voices import PiperImporter
from svc.importers.rvc.voices import RvcImporter
from svc.importers.so_vits.checkpoints import SoVitsImporter

# Of several formats in a hub repository, the first is downloaded. Of several that match a file, the last opens it.
# So a new importer goes at the end, even if it shares a suffix with another.
IMPORTERS: list[Importer] = [
    SafetensorsImporter(),
    PiperImporter(),
    OnnxImporter(),
    SoVitsImporter(),
    RvcImporter(),
]


def importer_for(path: Path) -> Importer:
    return next(importer for importer in reversed(IMPORTERS) if importer.matches(path))
