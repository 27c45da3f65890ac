"""Reads a contract or a suite."""

import re
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import yaml
from msgspec import Struct

from dbt_grounded.common.files import as_text
from dbt_grounded.errors import SettingsError

Shape = TypeVar("Shape")

_NOT_TEXT = re.compile(r"(?i)true|false|null|<<|-?(0|[1-9]\d*)(\.\d+)?")


class Strict(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class _Loader(yaml.SafeLoader):
    """Reads keys as they are typed. Plain YAML would read the country `NO` as false and `010` as 8."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"`{key.value}` is given twice", problem_mark=key.start_mark
                )
            seen.add(key.value)
            if not _NOT_TEXT.fullmatch(key.value):
                key.tag = self.DEFAULT_SCALAR_TAG
        return node


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def read_as(file: Path, shape: type[Shape]) -> Shape:
    try:
        content = yaml.load(as_text(file.read_bytes(), file), _Loader)
        return msgspec.convert(content or {}, shape, strict=False)
    except (yaml.YAMLError, ValueError) as error:
        raise SettingsError(f"{file} is not a valid {shape.__name__.lower()}: {error}") from None
