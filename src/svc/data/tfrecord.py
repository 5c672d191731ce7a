"""TFRecord files of `tf.train.Example`, without TensorFlow."""

from __future__ import annotations

import os
import struct
from pathlib import Path
from typing import Any, Iterator

import numpy as np

from svc import limits
from svc.audio.decoding import open_regular
from svc.errors import AudioError
from svc.utils.extras import import_extra

# TensorProto's dtype: what it holds, and the field that lists the values when they are not packed as bytes.
_TYPES = {1: ("<f4", "float_val"), 2: ("<f8", "double_val"), 3: ("<i4", "int_val"), 9: ("<i8", "int64_val")}
_HALF = 19
_LENGTH_DELIMITED = 2  # protobuf's wire type for bytes and messages


def read_records(path: Path) -> Iterator[bytes]:
    """Yield each record. It is stored as its length, a checksum of that, its bytes, and a checksum of those."""
    crc32c = import_extra("google_crc32c", "tts", "Reading TFRecord shards").value

    def checked(size: int) -> bytes:
        if size + 4 > total - file.tell():
            raise AudioError(f"{path} is cut short in record {number}. Copy or write it again.")
        if size > limits.RECORD_BYTES:
            raise AudioError(f"{path}, record {number}, is over {limits.RECORD_BYTES >> 20} MB. Write shorter clips.")
        data = file.read(size)
        (stored,) = struct.unpack("<I", file.read(4))
        crc = crc32c(data)
        if stored != ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF:
            raise AudioError(f"{path} fails its checksum in record {number}. Copy it again, or write it uncompressed.")
        return data

    with open_regular(path) as file:
        total = os.fstat(file.fileno()).st_size
        number = 1
        while file.tell() < total:
            yield checked(*struct.unpack("<Q", checked(8)))
            number += 1


def read_tensors(record: bytes, names: tuple[str, ...]) -> list[np.ndarray]:
    """Read the features of these names, each a serialised tensor, flattened. Raises ValueError if one is not that."""
    from google.protobuf.message import DecodeError
    from tensorboard.compat.proto.tensor_pb2 import TensorProto

    try:
        # Example.features.feature is a map, which is stored as pairs of a key and a Feature.
        pairs = {b"".join(_field(pair, 1)): pair for pair in _field(record, 1, 1)}
        tensors = []
        for name in names:
            values = _field(pairs.get(name.encode(), b""), 2, 1, 1)  # Feature.bytes_list.value
            if len(values) != 1:
                raise ValueError(f"it has no {name}")
            tensors.append(_array(TensorProto.FromString(values[0])))
        return tensors
    except DecodeError:
        raise ValueError("it is no tf.train.Example of tensors") from None


def _field(message: bytes, number: int, *deeper: int) -> list[bytes]:
    """Follow field numbers into a protobuf message, which needs no schema. Returns every value at the last."""
    from google.protobuf.empty_pb2 import Empty
    from google.protobuf.unknown_fields import UnknownFieldSet

    fields = UnknownFieldSet(Empty.FromString(message))
    values = [each.data for each in fields if (each.field_number, each.wire_type) == (number, _LENGTH_DELIMITED)]
    return [inner for value in values for inner in _field(value, *deeper)] if deeper else values


def _array(tensor: Any) -> np.ndarray:
    if tensor.dtype == _HALF:
        packed = tensor.tensor_content or np.array(tensor.half_val).astype("<u2").tobytes()
        values = np.frombuffer(packed, "<f2")
    elif tensor.dtype in _TYPES:
        dtype, field = _TYPES[tensor.dtype]
        values = np.frombuffer(tensor.tensor_content or np.array(getattr(tensor, field), dtype).tobytes(), dtype)
    else:
        raise ValueError(f"it holds a tensor of type {tensor.dtype}, which is no number")
    if len(values) != np.prod([axis.size for axis in tensor.tensor_shape.dim], dtype=float):
        raise ValueError("a tensor's values do not fill its shape")
    return values
