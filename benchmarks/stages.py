"""Runs an svc command, and then prints the time of day at which each of its stages began. speed.py uses it."""

import json
import sys
import time

from svc.cli import main
from svc.utils.progress import Stage

begun, start = {}, Stage.__init__


def noted(stage, name, *rest, **named):
    begun.setdefault(name, time.time())
    start(stage, name, *rest, **named)


Stage.__init__ = noted
main(sys.argv[1:], standalone_mode=False)
print(json.dumps(begun))
