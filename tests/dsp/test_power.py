"""Power spectra and autocorrelations, against NumPy's."""

import numpy as np

from svc.dsp.power import autocorrelations, power_spectra

WINDOW = np.hanning(101)[:-1]


def test_power_spectra_equal_numpys():
    rows = np.random.randn(3, 100).astype(np.float32)
    wanted = np.abs(np.fft.rfft(rows * WINDOW, 256)) ** 2
    np.testing.assert_allclose(power_spectra(rows, 256), wanted, rtol=1e-3, atol=1e-3)


def test_autocorrelations_are_sums_of_products():
    row = np.random.randn(100).astype(np.float32)
    wanted = np.correlate(row * WINDOW, row * WINDOW, "full")[99:]
    np.testing.assert_allclose(autocorrelations(power_spectra(row[None], 256), 1)[0, :100], wanted, atol=1e-4)
