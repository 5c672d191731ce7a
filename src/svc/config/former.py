"""Defaults that have changed. Runs, voices and settings that were made for the former ones go on using them."""

from __future__ import annotations

from typing import Any, Dict

Tree = Dict[str, Any]

FORMER: dict[str, Tree] = {
    "content": {"encoder": "facebook/wav2vec2-base-960h", "layer": 8},
    "discriminator": {"periods": [2, 3, 5], "mel_channels": [16, 32, 32]},
    "loss": {"adversarial": 2, "feature_matching": 2},
    "infer": {"contrast": 1},
}
UNSTATED: Tree = {"infer": FORMER["infer"]}  # what a whole set of settings that is older than these keys means


def left_open(default: Tree) -> Tree:
    """The default preset without those settings, so that it shows whether a later layer chose them."""
    kept = {name: {key: x for key, x in default[name].items() if key not in FORMER[name]} for name in FORMER}
    return {**default, **kept}


def completed(tree: Tree, default: Tree, earlier: Tree | None) -> Tree:
    """Fills in what is still open. `earlier` is the settings of the run or the voice that is gone on from."""
    tree = dict(tree)
    for name, former in FORMER.items():
        section = tree.get(name)
        before = {**UNSTATED.get(name, {}), **(earlier.get(name) or {})} if earlier else {}
        if not isinstance(section, dict) or section.get("kind") != default[name].get("kind"):
            continue
        is_former = any(before.get(key) == value for key, value in former.items() if key not in section)
        # A layer means nothing without its encoder, and whoever names only one of them meant the former other.
        is_former |= name == "content" and bool(section.keys() & former.keys())
        is_former |= name == "infer" and _prior_kind(tree) != _prior_kind(default)  # it was chosen for that prior
        tree[name] = {**{key: (former if is_former else default[name])[key] for key in former}, **section}
    return tree


def _prior_kind(tree: Any) -> Any:
    for key in ("model", "prior", "kind"):
        tree = tree.get(key) if isinstance(tree, dict) else None
    return tree
