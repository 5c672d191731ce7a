"""Turns pydantic's findings into sentences about the user's keys."""

from __future__ import annotations

from typing import Any, Iterator, get_args

from pydantic import BaseModel, ValidationError

from svc.config.schema import Config
from svc.errors import nearest


def _keys(section: type[BaseModel], prefix: str = "", kinds: tuple[Any, ...] = ()) -> Iterator[str]:
    """Every dotted key; of a part that comes in several kinds, those of the one named in `kinds`, if any."""
    for name, field in section.model_fields.items():
        yield prefix + name
        options = get_args(field.annotation) if field.discriminator else (field.annotation,)
        if field.discriminator:
            chosen = [o for o in options if get_args(o.model_fields["kind"].annotation)[0] in kinds]
            options = tuple(chosen) or options
        for option in options:
            if isinstance(option, type) and not get_args(option) and issubclass(option, BaseModel):
                yield from _keys(option, f"{prefix}{name}.", kinds)


def _suggest(key: str, location: tuple[Any, ...]) -> str:
    known = sorted(set(_keys(Config, kinds=location)))
    section, _, name = key.rpartition(".")
    elsewhere = [other for other in known if other.rpartition(".")[2] == name]
    beside = [other for other in known if other.rpartition(".")[0] == section]
    if elsewhere and section.count(".") == 0:  # the right word, indented under the wrong heading
        return nearest(key, elsewhere)
    return nearest(key, (beside or known) if section else [*beside, "extends"])


def describe(error: ValidationError) -> list[str]:
    """A sentence for each problem."""
    known, sentences = set(_keys(Config)), []
    for problem in error.errors():
        key, location = "", problem["loc"]
        for place, part in enumerate(location, 1):
            longer = f"{key}.{part}" if key else str(part)
            # pydantic also lists the kind of a part, and places in a list, which are not keys
            if longer in known or (place == len(location) and problem["type"] == "extra_forbidden"):
                key = longer
        context, given = problem.get("ctx", {}), problem["input"]
        if problem["type"] == "extra_forbidden" and key in known:
            heading, _, name = str(location[-1]).partition(".")
            sentences.append(f"{key} is written as for --set. In a file, indent `{name}:` under a line `{heading}:`.")
        elif problem["type"] == "extra_forbidden":
            sentences.append(f"{key} is not a setting. Did you mean {_suggest(key, location)}?")
        elif problem["type"] == "missing":
            sentences.append(f"{key} is missing. Give it a value.")
        elif problem["type"] == "value_error":
            sentences.append(f"{key}: {context['error']}." if key else f"{context['error']}.")
        elif problem["type"] == "union_tag_invalid":
            sentences.append(f"{key}.kind is {context['tag']!r}, but should be one of {context['expected_tags']}.")
        elif problem["type"] in ("model_type", "model_attributes_type"):
            sentences.append(f"{key} is {given!r}, but should be a heading with settings indented under it.")
        elif problem["type"] in ("int_type", "float_type") and isinstance(given, str):
            sentences.append(
                f"{key} is {given!r}, but {problem['msg'].partition(' ')[2]}, with no quotes, commas or unit."
            )
        else:
            sentences.append(f"{key} is {given!r}, but {problem['msg'].partition(' ')[2]}.")
    return sentences
