"""Runs `svc` in a process that can be killed or starved. Forking one that has torch loaded saves seconds each time."""

import multiprocessing
import os
import resource
import signal
from pathlib import Path

from svc.cli import main
from svc.utils import memory

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["svc.api.training", "svc.inference.convert", "torchaudio", "torch._dynamo"])


def _run(arguments, environment, output, file_bytes, free_bytes, before):
    os.environ.update(environment)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts with it ignored
    for stream in (1, 2):
        os.dup2(output.fileno(), stream)
    if file_bytes is not None:  # to a writer, much like a disk that fills up
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes, file_bytes))
    if free_bytes is not None:
        memory.free_bytes = lambda: free_bytes
    for arrange in before:
        arrange()
    main(arguments)


class Child:
    def __init__(self, *arguments, file_bytes=None, free_bytes=None, environment=(), before=()):
        """`before` is functions of a module that the child can import, to be called there first."""
        self._output, theirs = _CONTEXT.Pipe(duplex=False)
        options = (
            list(map(str, arguments)),
            dict(os.environ, **dict(environment)),
            theirs,
            file_bytes,
            free_bytes,
            before,
        )
        self.process = _CONTEXT.Process(target=_run, args=options, daemon=True)
        self.process.start()
        theirs.close()

    def finish(self):
        """The exit status, and what it printed."""
        with open(self._output.fileno(), closefd=False) as stream:
            said = stream.read()
        self.process.join()
        assert "Traceback" not in said, said
        return self.process.exitcode, said

    def wait_for(self, condition):
        """False if it ended first."""
        while not condition():
            self.process.join(0.001)
            if self.process.exitcode is not None:
                return False
        return True


def partial_files(folder="."):
    """Safe while another process renames things."""
    return [Path(parent, name) for parent, folders, _ in os.walk(folder) for name in folders if "partial" in name]
