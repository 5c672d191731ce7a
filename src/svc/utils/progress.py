"""Progress bars that do not flood a log file."""

from __future__ import annotations

import sys
from typing import Any

from tqdm import tqdm

from svc.errors import printable


def progress_bar(title: str, total: float, layout: str, **options: Any) -> tqdm:
    seconds = 0.5 if sys.stderr.isatty() else 30
    return tqdm(
        desc=printable(title), total=total, bar_format=layout, smoothing=0, miniters=0, mininterval=seconds, **options
    )
