"""What stands between every command and the user: short errors, names that print, and a tidy end on a signal."""

from __future__ import annotations

import importlib
import io
import signal
import sys
import threading
from contextlib import ExitStack, contextmanager
from typing import Iterator

import click

from svc.errors import UserError, printable, spelled_by
from svc.gui.commands import Flags
from svc.utils import memory, shell, threads


def echo(text: str, err: bool = False) -> None:
    """Every command prints through this."""
    click.echo(printable(text), err=err)


class _Flags(Flags):
    """Each option of a command is named after the argument that it is passed as."""

    def option(self, name: str, value: object) -> str:
        context = click.get_current_context(silent=True)  # which a worker thread lacks
        found = [each for each in context.command.params if each.name == name] if context else []
        flags = (found[0].secondary_opts if value is False else found[0].opts) if found else []
        if isinstance(value, bool):  # a switch has no value to explain it, so its long name is given
            flags = [each for each in flags if each.startswith("--")]
        flag = flags[0] if flags else f"--{'no-' * (value is False)}{name.replace('_', '-')}"
        if not flag.startswith("-"):  # an argument
            return flag.upper()
        return flag if value is None or isinstance(value, bool) else f"{flag} {shell.quote(value)}"


@contextmanager
def guarded() -> Iterator[None]:
    """Run a command, as the owner of the process. A user's mistake becomes a short message."""
    threads.wait_briefly()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and stream.errors == "strict":
            stream.reconfigure(errors="backslashreplace")
    try:
        with spelled_by(_Flags()), memory.owning_the_process(), _unwinding_on_signals():  # noqa: SIM117
            with memory.reported("working", "Close other programs, and try again."):
                yield
    except UserError as error:
        raise click.ClickException(str(error)) from None
    except click.ClickException as error:
        vars(error).update(message=printable(error.message))
        raise
    except KeyboardInterrupt:
        note("\nStopped.")
        sys.exit(128 + signal.SIGINT)
    except BrokenPipeError:
        raise  # click ends quietly
    except OSError as error:
        if error.errno is None:  # not the system's
            raise
        name = printable(f"{error.filename}: ") if error.filename else ""
        raise click.ClickException(f"{name}{error.strerror}. Correct that, and run the command again.") from None


def note(text: str) -> None:
    echo(text, err=True)


def fail_if_unread(count: int) -> None:
    """End with status 1 a command that has listed the files it could not use, and done the rest."""
    if count:
        raise click.ClickException(f"{count} of the recordings could not be read; they are listed above.")


def import_torch() -> None:
    with memory.importing_much(collect_at_exit=False):
        importlib.import_module("torch")


@contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """Make SIGTERM and SIGHUP exit through Python's handlers. By default they would leave a file half written."""
    with ExitStack() as stack:
        for name in ("SIGTERM", "SIGHUP") if threading.current_thread() is threading.main_thread() else ():
            if (number := getattr(signal, name, None)) and signal.getsignal(number) is signal.SIG_DFL:
                signal.signal(number, lambda received, _: sys.exit(128 + received))
                stack.callback(signal.signal, number, signal.SIG_DFL)
        yield
