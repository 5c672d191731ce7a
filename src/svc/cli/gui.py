"""`svc gui`"""

from __future__ import annotations

import threading
import webbrowser

import click

from svc.cli import shared
from svc.cli.boundary import echo, import_torch, note
from svc.utils.extras import import_extra


@click.command("gui", short_help="Train, convert, sing and speak on a page in your browser.")
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="[default: 7860, or any that is free]")
@click.option("--browser/--no-browser", default=True, help="Open the page.  [default: do]")
@shared.separator
def command(port: int | None, browser: bool, separator: str | None) -> None:
    """Serve a page for the voices under logs/, to this machine only. It needs the gui extra.

    Ctrl-C stops it. A training that the page started goes on.
    """
    for module in ("starlette", "uvicorn"):
        import_extra(module, "gui", "The page")
    import_torch()
    from svc.gui.server import serve
    from svc.songs.separator import Separator

    def ready(address: str) -> None:
        echo(f"The page is at {address}. Ctrl-C stops it.")
        if browser:  # which may not return until it is closed
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    Separator(separator)  # for its errors
    serve(port, separator, ready, note)
