"""Phonemes from espeak-ng's shared library, which the `tts` extra brings with its data."""

from __future__ import annotations

import ctypes
import os
import re
import threading
from functools import lru_cache
from pathlib import Path
from typing import Iterator, NamedTuple

from svc.errors import UserError, nearest, option
from svc.utils.extras import import_extra

_SYNCHRONOUS, _DO_NOT_EXIT, _UTF8, _IPA = 2, 0x8000, 1, 2  # from speak_lib.h
_SEPARATOR = "\x1f"
_LONGEST_DATA_PATH = 140  # the library cuts paths at 160 bytes, and then reports missing files
_LOCK = threading.Lock()  # the library has one voice and one reading position


class Clause(NamedTuple):
    text: str  # as written, with the punctuation that ends it
    phonemes: str


class _Voice(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("languages", ctypes.c_void_p), ("identifier", ctypes.c_char_p))


@lru_cache(maxsize=None)
def _library() -> ctypes.CDLL:
    loader = import_extra("espeakng_loader", "tts", "Turning text into phonemes")
    data = os.fsencode(loader.get_data_path())
    if len(data) > _LONGEST_DATA_PATH:
        raise UserError(f"espeak-ng cannot read a path as long as {loader.get_data_path()}. Install svc higher up.")
    library = ctypes.CDLL(loader.get_library_path())
    library.espeak_TextToPhonemes.restype = ctypes.c_char_p
    library.espeak_ListVoices.restype = ctypes.POINTER(ctypes.POINTER(_Voice))
    if library.espeak_Initialize(_SYNCHRONOUS, 0, data, _DO_NOT_EXIT) <= 0:
        raise UserError("espeak-ng cannot read its data. Run: pip install --force-reinstall espeakng-loader")
    return library


@lru_cache(maxsize=None)
def languages() -> dict[str, bytes]:
    """Map each language to its voice file. A file's own name wins over the languages that files list."""
    listed = _library().espeak_ListVoices(None)
    claims = []
    files: dict[bytes, str] = {}
    while pointer := listed[len(files)]:
        voice = pointer.contents
        files[voice.identifier] = re.split(r"[/\\]", voice.identifier.decode())[-1].lower()
        address = voice.languages  # pairs of a rank, the lower the better, and a name
        while rank := ctypes.c_ubyte.from_address(address).value:
            name = ctypes.string_at(address + 1)
            claims.append((rank, name.decode().lower(), voice.identifier))
            address += len(name) + 2
    known = {name: file for _, name, file in sorted(claims, reverse=True)}
    known.update({name: file for file, name in files.items()})
    return {name: file for name, file in known.items() if _has_dictionary(file.decode())}


def _has_dictionary(file: str) -> bool:
    """Tell whether a voice has its dictionary. A few are listed, but were built without one."""
    data = Path(import_extra("espeakng_loader", "tts", "Turning text into phonemes").get_data_path())
    text = (data / "lang" / file).read_text("utf-8", "replace")
    named = re.search(r"(?m)^dictionary\s+([\w-]+)", text) or re.search(r"(?m)^language\s+(\w+)", text)
    return named is not None and (data / f"{named[1]}_dict").is_file()


def check_language(language: str) -> None:
    if language.lower() not in languages():
        raise UserError(
            f"espeak-ng has no language {language} (from text.language or {option('language')}). The nearest is "
            f"{nearest(language.lower(), languages())}; `svc doctor --languages` lists them all."
        )


def clauses(text: str, language: str) -> list[Clause]:
    check_language(language)
    with _LOCK:
        _select(languages()[language.lower()])
        spoken, named = (_phonemise_and_flush(text, mode) for mode in (_IPA, 0))
    return [Clause(written, _join_phonemes(ipa, names)) for (written, ipa), (_, names) in zip(spoken, named)]


@lru_cache(maxsize=1)
def _select(file: bytes) -> None:
    if _library().espeak_SetVoiceByName(file):
        raise UserError(f"espeak-ng cannot load {file.decode()}. Run: pip install --force-reinstall espeakng-loader")


def _phonemise_and_flush(text: str, mode: int) -> list[tuple[str, str]]:
    """Phonemise, then flush: the library may hold back a last character, and speak it before the next text."""
    found = list(_phonemise(text, mode))
    list(_phonemise(" ", mode))
    return found


def _phonemise(text: str, mode: int) -> Iterator[tuple[str, str]]:
    """Yield each clause, and its phonemes with separators between them."""
    data = text.replace("\0", " ").encode("utf-8", "replace")
    buffer = ctypes.create_string_buffer(data)
    position = ctypes.c_void_p(ctypes.addressof(buffer))
    ahead = ""
    while position.value:
        start = position.value - ctypes.addressof(buffer)
        phonemes = _library().espeak_TextToPhonemes(ctypes.byref(position), _UTF8, mode | ord(_SEPARATOR) << 8)
        stop = position.value - ctypes.addressof(buffer) if position.value else len(data)
        written = ahead + data[start:stop].decode("utf-8", "ignore")
        # To see that a clause has ended, the library reads the first character of the next.
        written, ahead = (written[:-1], written[-1:]) if position.value else (written, "")
        yield written, (phonemes or b"").decode("utf-8", "ignore")


def _join_phonemes(ipa: str, names: str) -> str:
    """Drop the separators, and add the glide that links two vowels.

    espeak-ng 1.52 has no IPA for it. Later builds, and so Piper, write it as ʲ.
    """
    parts, named = (re.split(f"([ {_SEPARATOR}])", phonemes) for phonemes in (ipa, names))
    if len(parts) == len(named):
        parts = [part or ("ʲ" if name == ";" else "") for part, name in zip(parts, named)]
    return re.sub(r"\([^)]*\)", "", "".join(parts).replace(_SEPARATOR, ""))  # (en) marks a foreign word
