"""Strategies that spoil a good file a little."""

import copy

from hypothesis import strategies as st

from svc.errors import UserError

_TOKENS = [
    *(b"\0", b"\xff\xff\xff\xff", b"\xff\xff\xff\x7f", b"\0\0\0\0", b"\xef\xbb\xbf", b"\xff\xfe", b"\xe9"),
    *(bytes([mark]) for mark in b"\"'|,;\t:-[]{}#!&*~.\\/ \r\n"),
    *(b"-1", b"0", b"1e999", b"9" * 30, b"9" * 5000, b"nan", b".inf", b"null", b"no", b"2024-13-01", b"0x", b"\\ud800"),
    *(b"!!int ", b"!!float ", b"!!set ", b"!!binary ", b"!!timestamp ", b"!!bool ", b"<<: ", b"? ", b"---\n"),
]
_VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-2, 40)
    | st.sampled_from([1 << 14, 1 << 31, 10**30, 10**400, "~nobody/x", "a\0b", "\ud800"])
    | st.floats()
    | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=4,
)


@st.composite
def spoiled(draw, data, within=None):
    """`data` with bytes replaced, dropped or added, mostly `within` so many of its start."""
    data = bytearray(data)
    for _ in range(draw(st.integers(1, 4))):
        place = draw(st.integers(0, len(data)) | st.integers(0, min(within or len(data), len(data))))
        new = draw(st.sampled_from(_TOKENS) | st.binary(max_size=4))
        data[place : place + draw(st.sampled_from([len(new), len(new), 0, 1, 3, 20, len(data)]))] = new
    return bytes(data)


def _places(tree):
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree) if isinstance(tree, list) else ():
        yield tree, key
        yield from _places(value)


@st.composite
def altered(draw, tree):
    """A copy of a JSON tree with a value or two replaced or removed."""
    tree = copy.deepcopy(tree)
    for _ in range(draw(st.integers(1, 2))):
        if places := list(_places(tree)):
            parent, key = places[draw(st.integers(0, len(places) - 1))]
            if draw(st.integers(0, 4)):
                parent[key] = draw(_VALUES)
            else:
                del parent[key]
    return tree


def read_or_refused(read, name):
    """What `read` returns, or None if it refused the file by name. Any other error is a fault."""
    try:
        return read()
    except UserError as error:
        assert name in str(error)
        return None
