"""The quick helpers equal NumPy's and torch's general ones."""

import itertools

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from svc.dsp.windows import mirrored, sliding


@pytest.mark.parametrize("mode", ["reflect", "symmetric"])
def test_mirroring_equals_numpys_however_short_the_signal(mode):
    for length, before, after in itertools.product((1, 2, 3, 20), (0, 1, 7), (0, 9)):
        signal = np.random.randn(length)
        wanted = np.pad(signal, 50, mode)[50 - before : 50 + length + after]  # old NumPy gets uneven padding wrong
        assert np.array_equal(mirrored(signal, before, after, mode == "symmetric"), wanted)


def test_sliding_windows_of_strided_rows():
    rows = np.random.randn(3, 40)[:, ::2]
    assert np.array_equal(sliding(rows, 6), sliding_window_view(rows, 6, 1))
