"""Parses XML without expanding its entities."""

from __future__ import annotations

from typing import Any

from svc.errors import UserError
from svc.utils.extras import import_extra


def parse_xml(source: str | bytes, name: object, advice: str) -> Any:
    """Return the root element. The names of the elements have no namespace."""
    library = import_extra("defusedxml.ElementTree", "tts", "Reading SSML or an EPUB")
    try:
        root = library.fromstring(source)
    except (library.ParseError, ValueError, LookupError) as error:
        cause = "it declares entities" if "Forbidden" in type(error).__name__ else error
        raise UserError(f"{name} is not valid XML ({cause}). {advice}") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return root
