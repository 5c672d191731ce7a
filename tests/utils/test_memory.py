import platform
import subprocess
import sys

import pytest

GAPS = """
from svc.utils import memory
with memory.owning_the_process():
    memory.keep_freed_memory()
memory.return_freed()
blocks = [b"x" * size for _ in range(80) for size in (10 << 20, 1 << 20)]
del blocks[::2]
resident = lambda: int(open("/proc/self/status").read().split("VmRSS:")[1].split()[0]) >> 10
before = resident()
memory.return_freed()
print(before - resident())
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it tunes glibc's allocator")
def test_the_gaps_between_blocks_in_use_are_given_back():
    assert int(subprocess.run([sys.executable, "-c", GAPS], capture_output=True, check=True).stdout) > 700
