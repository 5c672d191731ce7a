import numpy as np
import pytest

from svc.dsp.level import smooth_rms, smooth_rms_at


@pytest.mark.parametrize("reach", [0, 3, 40])
def test_a_smoothed_level_is_a_convolution_of_the_power_whole_or_in_part(reach):
    rms, window = np.random.default_rng(0).random(30, np.float32), np.hanning(2 * reach + 3)[1:-1]
    wanted, frames = (
        np.sqrt(np.convolve(np.pad(rms, reach, "edge") ** 2, window / window.sum(), "valid")),
        [0, 1, 17, 29],
    )
    assert smooth_rms(rms, reach) == pytest.approx(wanted)
    assert smooth_rms_at(rms, reach, np.array(frames)) == pytest.approx(wanted[frames])
