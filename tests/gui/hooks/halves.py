"""A separator that a test can hold up, so that a job lasts for as long as the test needs."""

import os
import time

from svc.utils.progress import check_cancelled


def vocals(mix, rate):
    while os.path.exists("hold"):
        check_cancelled()
        time.sleep(0.02)
    return mix / 2
