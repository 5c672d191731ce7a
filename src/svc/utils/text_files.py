"""Reads text and JSON files of limited size, in whichever encoding an editor saved them."""

from __future__ import annotations

import json
import math
import re
from pathlib import Path
from typing import Any, BinaryIO

from svc import limits
from svc.errors import UserError

# What Windows saves each language in. The others are in 1252, and no page can be told from the bytes alone.
_CODE_PAGES = {
    874: "th",
    932: "ja",
    936: "cmn zh",
    949: "ko",
    950: "yue hak",
    1250: "bs cs hr hu pl ro sk sl sq",
    1251: "be bg kk ky mk ru sr tt uk",
    1253: "el grc",
    1254: "az tr",
    1255: "he",
    1256: "ar fa ur",
    1257: "et lt lv",
    1258: "vi",
}
# Almost any bytes are valid UTF-16. With no byte-order mark, it needs a zero in the first letter: here by its place.
_UNMARKED_FORMS = {0: ["utf_16_be", "utf_32_be"], 1: ["utf_16_le", "utf_32_le"]}
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")


def decode_text(data: bytes, name: object, language: str = "en", declared: str | None = None) -> str:
    """Decode Unicode in any form, or else the `declared` code page or that of `language`. Lines end in a line feed."""
    from charset_normalizer import from_bytes

    family = language.lower().partition("-")[0]
    page = next((page for page, languages in _CODE_PAGES.items() if family in languages.split()), 1252)
    forms = ["utf_16", "utf_32", *_UNMARKED_FORMS.get(data.find(0), ["utf_8", declared or f"cp{page}"])]
    # The library takes IPA, symbols and short texts for noise: it may neither reject them nor rank UTF-8 second.
    decodings = from_bytes(data, cp_isolation=forms, threshold=math.inf, preemptive_behaviour=False)
    if not decodings:
        line = line_at(lossy := data.decode("utf-8", "replace"), lossy.find("\ufffd"))
        raise UserError(f"{name}, line {line}: this is not UTF-8 text. Correct that line, and save the file as UTF-8.")
    text = str(min(decodings, key=lambda each: each.encoding != "utf_8"))
    # Files that were joined have a byte-order mark inside, and DOS ends one with a Ctrl-Z.
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\n\ufeff", "\n").lstrip("\ufeff").rstrip("\x1a")
    if control := _CONTROL.search(text):
        raise UserError(f"{name}, line {line_at(text, control.start())}: this is not text. Save it as plain UTF-8.")
    return text


def line_at(text: str, place: int) -> int:
    return text.count("\n", 0, place) + 1


def read_stream(stream: BinaryIO, name: object, most_bytes: int = limits.SMALL_FILE_BYTES) -> bytes:
    data = bytearray()
    while block := stream.read(1 << 16):
        data += block
        if len(data) > most_bytes:
            raise UserError(f"{name} is over the limit of {most_bytes >> 20} MB. Check that it is the file you meant.")
    return bytes(data)


def read_bytes(path: Path, most_bytes: int = limits.SMALL_FILE_BYTES, advice: str = "Check the path.") -> bytes:
    try:
        with open(path, "rb") as file:
            return read_stream(file, path, most_bytes)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. {advice}") from None


def read_text(path: Path, language: str = "en", **options: Any) -> str:
    """Read and decode a file. `options` are those of `read_bytes`."""
    return decode_text(read_bytes(path, **options), path, language)


def read_json(path: Path, if_missing: str = "Check the path.", if_wrong: str = "Correct the JSON there.") -> Any:
    try:
        return json.loads(read_text(path, advice=if_missing))
    except json.JSONDecodeError as error:
        raise UserError(f"{path}, line {error.lineno}: this is not JSON ({error.msg}). {if_wrong}") from None
    except (RecursionError, ValueError):
        raise UserError(f"{path} is nested too deeply, or has a number that is too long. {if_wrong}") from None
