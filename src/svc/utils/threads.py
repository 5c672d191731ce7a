"""Has idle threads sleep soon. One that spins keeps its partner off the core while another program has the other."""

import os

BRIEF_WAITS = {
    "GOMP_SPINCOUNT": "1000",  # torch's OpenMP on Linux: turns of a loop, usually 300,000
    "KMP_BLOCKTIME": "1",  # and elsewhere: milliseconds, usually 200
    "OPENBLAS_THREAD_TIMEOUT": "16",  # numpy's: a power of two of cycles, usually 28
}


def wait_briefly() -> None:
    """Call it before numpy and torch are imported, which read these once. The user's own choice stands."""
    if "OMP_WAIT_POLICY" not in os.environ:
        for name, value in BRIEF_WAITS.items():
            os.environ.setdefault(name, value)
