"""Stores and resolves a voice's encoder name. A voice file must not reveal a path, or start an unknown download."""

from __future__ import annotations

import os
import re
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Callable

from svc.errors import UserError, option
from svc.utils import files
from svc.utils.hub import APPLIO_ENCODER, MODEL_NAME, is_downloaded

_WELL_KNOWN = re.compile(
    r"openai/whisper-(tiny|base|small)|facebook/(wav2vec2-base-960h|hubert-base-ls960)|lengyue233/content-vec-best"
    f"|{APPLIO_ENCODER}"
)

Advice = Callable[[str], str]  # spells how the user gives that encoder
encoder_option: Advice = partial(option, "encoder")


def exported_name(encoder: str, fingerprint: str) -> str:
    """Return the name to export: a hub name, or a folder's last part. This machine remembers the whole path."""
    if re.fullmatch(MODEL_NAME, encoder):
        return encoder
    if os.path.isdir(encoder) and (record := _record(fingerprint)):
        files.write_text(record, str(files.real_path(Path(encoder))))
    return PureWindowsPath(encoder).name or "encoder"  # which splits at either kind of slash


def stored_encoder(encoder: str, fingerprint: str, advice: Advice = encoder_option) -> str:
    """Find the folder or hub name to load for the `encoder` that a voice names."""
    if re.fullmatch(MODEL_NAME, encoder) and not os.path.isdir(encoder):
        if _WELL_KNOWN.fullmatch(encoder) or is_downloaded(encoder):
            return encoder
        raise UserError(
            f"This voice needs the content encoder {encoder}, which svc does not know. "
            f"To download it from huggingface.co, give {advice(encoder)}"
        )
    record = _record(fingerprint)
    remembered = [os.fsdecode(record.read_bytes())] if record and record.is_file() else []
    for folder in [encoder, *remembered] if os.path.isabs(encoder) else [*remembered, encoder]:
        if os.path.isdir(folder):
            return folder
    raise UserError(f"This voice needs the content encoder in a folder {encoder}. Give it with {advice('FOLDER')}")


def _record(fingerprint: str) -> Path | None:
    return files.cache_folder() / "encoders" / fingerprint if re.fullmatch("[0-9a-f]{16}", fingerprint) else None
