"""Reads YAML the way people expect it to be read."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import yaml

from svc.errors import UserError
from svc.files import read_text


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, where PyYAML keeps the last, and reads `1e-4` as a number."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), list("-+.0123456789")
)


def parse_yaml(text: str, origin: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UserError(f"{origin}{line}: {error.problem}. Correct the YAML there.") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise UserError(f"{origin} is not YAML: {str(error).splitlines()[0]}. Start from `svc init`.") from None


def read_yaml(path: Path) -> Any:
    return parse_yaml(read_text(path), str(path))
