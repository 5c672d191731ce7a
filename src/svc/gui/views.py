"""The page's own HTML. Whatever comes from a user or a file is escaped here."""

from __future__ import annotations

import html
from pathlib import Path
from typing import Callable, Iterable

from svc.errors import printable
from svc.gui.store import Take

Link = Callable[[Path], str]

STYLE = """
.gradio-container { width: 100% !important; max-width: 62rem !important; margin: auto; }
.svc-text { white-space: pre-wrap; overflow-wrap: anywhere; margin: 0; }
.svc-error { border-left: 4px solid #d93636; padding: .5rem .75rem; background: var(--block-background-fill); }
.svc-card { border: 1px solid var(--border-color-primary); border-radius: 8px; padding: .75rem; margin-bottom: .75rem; }
.svc-card h3 { margin: 0 0 .25rem !important; font-size: 1rem; overflow-wrap: anywhere; }
.svc-card details { margin-top: .4rem; }
.svc-card summary { cursor: pointer; }
.svc-players { display: flex; flex-wrap: wrap; gap: .5rem 1rem; margin-top: .5rem; }
.svc-player { flex: 1 1 16rem; min-width: 0; }
.svc-player audio, .svc-bar { width: 100%; }
.svc-player a { float: right; padding: 0 !important; }
.svc-bar { accent-color: var(--color-accent); }
.svc-code { font-family: var(--font-mono); font-size: .85rem; }
.dark audio, .dark .svc-bar { color-scheme: dark; }
.html-container { padding: 0 !important; }
"""
_LONGEST_TEXT = 400


def _text(words: object) -> str:
    """Gradio reads `${` and `{{` in HTML as templates."""
    return html.escape(printable(str(words))).replace("{", "&#123;")


def message(words: str, kind: str = "") -> str:
    return f'<p class="svc-text {kind}">{_text(words)}</p>' if words else ""


def code(words: str) -> str:
    return message(words, "svc-code")


def error(words: str) -> str:
    return f'<div role="alert">{message(words, "svc-error")}</div>'


def progress(stage: str, fraction: float, detail: str = "", seconds_left: float | None = None) -> str:
    left = "" if seconds_left is None else "{}:{:02d} left".format(*divmod(round(seconds_left), 60))
    words = ", ".join(filter(None, [f"{stage}: {fraction:.0%}", left, detail]))
    return f'{message(words)}<progress class="svc-bar" aria-label="{_text(stage)}" value="{fraction:.3f}"></progress>'


def download(link: Link, path: Path, label: str = "") -> str:
    return f'<a href="{link(path)}" download="{_text(path.name)}">{_text(label or path.name)}</a>'


def opener(link: Link, path: Path, label: str) -> str:
    return f'<a href="{link(path)}" target="_blank">{_text(label)}</a>'


def player(link: Link, path: Path, label: str, saves: bool = False) -> str:
    audio = f'<audio controls preload="metadata" aria-label="{_text(label)}" src="{link(path)}"></audio>'
    return f'<div class="svc-player">{_text(label)}{download(link, path, "Download") * saves}{audio}</div>'


def card(title: str, *parts: str) -> str:
    return f'<section class="svc-card"><h3>{_text(title)}</h3>{"".join(parts)}</section>'


def takes(link: Link, numbered: Iterable[tuple[int, Take]]) -> str:
    cards = []
    for number, take in numbered:
        players = [player(link, Path(take.source), "Source")] if take.source else []
        players += [
            player(link, Path(path), Path(path).stem.rpartition(".")[2].capitalize() if number else "Take", True)
            for number, path in enumerate(take.results)
        ]
        words = (take.text or "")[:_LONGEST_TEXT] + "…" * (len(take.text or "") > _LONGEST_TEXT)
        cards.append(
            card(
                f"{number}. {take.title}",
                *map(message, (words, take.settings, *take.notes)),
                f'<div class="svc-players">{"".join(players)}</div>',
                f"<details><summary>Command</summary>{code(take.command)}</details>",
            )
        )
    return "".join(cards)
