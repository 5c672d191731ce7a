"""TFRecord files of `tf.train.Example`, without TensorFlow."""

from __future__ import annotations

import itertools
import os
import struct
from functools import lru_cache
from pathlib import Path
from typing import Any, Iterator

import numpy as np

from svc import limits
from svc.errors import AudioError
from svc.utils.extras import import_extra

# TensorProto's dtype: what it holds, and the field that lists the values when they are not packed as bytes.
_TYPES = {1: ("<f4", "float_val"), 2: ("<f8", "double_val"), 3: ("<i4", "int_val"), 9: ("<i8", "int64_val")}
_HALF = 19


def read_records(path: Path) -> Iterator[bytes]:
    """Each record is its length, a checksum of that, its bytes, and a checksum of those."""
    crc32c = import_extra("google_crc32c", "tts", "Reading TFRecord shards").value

    def checked(size: int) -> bytes:
        if size + 4 > total - file.tell():
            raise AudioError(f"{path} is cut short in record {number}. Copy or write it again.")
        if size > limits.RECORD_BYTES:
            raise AudioError(f"{path}, record {number}, is over {limits.RECORD_BYTES >> 20} MB. Write shorter clips.")
        data, (stored,) = file.read(size), struct.unpack("<I", file.read(4))
        crc = crc32c(data)
        if stored != ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF:
            raise AudioError(f"{path} fails its checksum in record {number}. Copy it again, or write it uncompressed.")
        return data

    try:
        with open(path, "rb") as file:
            total = os.fstat(file.fileno()).st_size
            for number in itertools.count(1):  # noqa: B007 (`checked` reads it)
                if file.tell() == total:
                    return
                yield checked(*struct.unpack("<Q", checked(8)))
    except OSError as error:
        raise AudioError(f"{path} cannot be opened: {error.strerror}. Check the file.") from None


@lru_cache(maxsize=None)
def _example_type() -> Any:
    """As much of example.proto as features of bytes need. On the wire, a map is a list of pairs."""
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    schema = descriptor_pb2.FileDescriptorProto(name="example.proto", package="svc", syntax="proto3")
    kinds = descriptor_pb2.FieldDescriptorProto
    messages = {
        "BytesList": [("value", "", True)],
        "Feature": [("bytes_list", "BytesList", False)],
        "Pair": [("key", "", False), ("value", "Feature", False)],
        "Features": [("feature", "Pair", True)],
        "Example": [("features", "Features", False)],
    }
    for message, fields in messages.items():
        declared = schema.message_type.add(name=message)
        for number, (name, kind, repeated) in enumerate(fields, 1):
            declared.field.add(
                name=name,
                number=number,
                label=kinds.LABEL_REPEATED if repeated else kinds.LABEL_OPTIONAL,
                type=kinds.TYPE_MESSAGE if kind else kinds.TYPE_BYTES,
                type_name=f".svc.{kind}" if kind else None,
            )
    pool = descriptor_pool.DescriptorPool()
    pool.Add(schema)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("svc.Example"))


def read_tensors(record: bytes, names: tuple[str, ...]) -> list[np.ndarray]:
    """The features of these names, each a serialised tensor, flattened. Raises ValueError if one is not that."""
    from google.protobuf.message import DecodeError
    from tensorboard.compat.proto.tensor_pb2 import TensorProto

    try:
        pairs = _example_type().FromString(record).features.feature
        features = {pair.key.decode(): pair.value.bytes_list.value for pair in pairs}
        if absent := [name for name in names if len(features.get(name, ())) != 1]:
            raise ValueError(f"it has no {absent[0]}")
        return [_array(TensorProto.FromString(features[name][0])) for name in names]
    except DecodeError:
        raise ValueError("it is no tf.train.Example of tensors") from None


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
