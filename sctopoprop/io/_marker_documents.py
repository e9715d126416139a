"""Read the marker files that are not tables: GMT, Garnett, JSON and YAML."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from itertools import dropwhile
from typing import Any

import pandas as pd
import yaml

from sctopoprop._utils.exceptions import InputError, emit_warning
from sctopoprop._utils.logging import format_examples, logger
from sctopoprop._utils.typing import FilePath
from sctopoprop.io._compression import get_suffix
from sctopoprop.io._raw_table import WORKBOOK_SUFFIXES, normalize_unicode, read_text

GMT_FIRST_GENE_INDEX = 2  # after the name and the description
GARNETT_PATTERN = re.compile(r"(?im)^[ \t]*>.*\n(?:.*\n){0,20}?[ \t]*(?:not[ \t]+)?expressed[ a-z]*:")
GARNETT_KEYS = {
    "expressed": "positive",
    "expressed above": "positive",
    "expressed between": "positive",
    "not expressed": "negative",
    "expressed below": "negative",
}
GARNETT_THRESHOLDS_PATTERN = re.compile(r"(?:\s+-?[\d.]+(?:e-?\d+)?){1,2}\s*(?=,|$)")
NAMED_LIST_PATTERN = re.compile(r"(?P<name>[^:\t\"]+):\s+(?P<genes>[^:\t]+)")  # "T cell: CD3D, CD3E"
TITLE_PATTERN = re.compile(r"[^:,;\t]*:?")


class _TextLoader(yaml.SafeLoader):
    """Keeps scalars as text, because YAML would convert the gene NO to False and the cluster 1_1 to 11."""

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        _check_unique_keys(key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode))
        return super().construct_mapping(node, deep)


for _tag in ("bool", "int", "float", "timestamp"):
    _TextLoader.add_constructor(f"tag:yaml.org,2002:{_tag}", _TextLoader.construct_yaml_str)


def read_marker_document(path: FilePath) -> Any:
    """Return the content of a file in one of these formats, or None for a table."""
    suffix = get_suffix(path)
    if suffix in WORKBOOK_SUFFIXES:
        return None
    text = re.sub(r"\r\n?", "\n", normalize_unicode(read_text(path)))
    try:
        if suffix == ".gmt":
            return _parse_gmt(text, path)
        if suffix == ".json":
            return _parse_json(text) or {}
        if suffix in (".yaml", ".yml"):
            return _parse_yaml(text) or {}
        return _parse_garnett(text) if GARNETT_PATTERN.search(text) else _parse_named_lists(text)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _parse_gmt(text: str, path: FilePath) -> pd.DataFrame:
    gene_sets = []
    empty_set_names = []
    for line in text.splitlines():
        if line.startswith("#"):
            continue
        fields = line.split("\t")
        name = fields[0]
        genes = fields[GMT_FIRST_GENE_INDEX:]
        if genes:
            gene_sets.append((name, genes))
        elif name.strip():
            empty_set_names.append(name)
    if not gene_sets:
        raise InputError("Not a GMT file: expected a name, a description and genes, separated by tabs.")
    if empty_set_names:
        emit_warning(f"Ignoring the gene sets without genes in {path}: {format_examples(empty_set_names)}.")
    return pd.DataFrame(gene_sets, columns=["cell_type", "gene"])


def _parse_json(text: str) -> Any:
    def build_mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        _check_unique_keys(key for key, _ in pairs)
        return dict(pairs)

    try:
        return json.loads(text, object_pairs_hook=build_mapping)
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"Not valid JSON: {error}.") from None


def _parse_yaml(text: str) -> Any:
    try:
        return yaml.load(text, _TextLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"Not valid YAML: {' '.join(str(error).split())}.") from None


def _check_unique_keys(keys: Iterable[str]) -> None:
    """Reject repeated keys, of which the JSON and YAML parsers would keep only the last value."""
    if repeated_keys := [key for key, count in Counter(keys).items() if count > 1]:
        raise InputError(f"The keys {format_examples(repeated_keys)} are repeated. Merge their entries.")


def _parse_garnett(text: str) -> pd.DataFrame:
    """Return a table with a row per line. A line without a descriptor continues the previous one."""
    rows: list[dict[str, str]] = []
    ignored_descriptors: dict[str | None, None] = {}
    cell_type = None
    descriptor = None
    for line_number, raw_line in enumerate(text.splitlines(), start=1):
        line = re.sub(r"(?:^|\s)#.*", "", raw_line).strip()
        if line.startswith(">"):
            cell_type = line[1:].strip()
            descriptor = None
            continue
        if not line or cell_type is None:
            continue
        name, colon, value = line.partition(":")
        if colon and not value.startswith("//"):
            descriptor = " ".join(name.casefold().split())
        elif descriptor is None or descriptor == "subtype of":
            raise InputError(f"Line {line_number} requires a Garnett descriptor such as 'expressed:', got {line!r}.")
        else:
            value = line
        if descriptor in GARNETT_KEYS:
            rows.append({"cell_type": cell_type, GARNETT_KEYS[descriptor]: GARNETT_THRESHOLDS_PATTERN.sub("", value)})
        elif descriptor == "subtype of":
            rows.append({"cell_type": cell_type, "parent": value})
        elif descriptor != "references":
            ignored_descriptors[descriptor] = None
    if ignored_descriptors:
        logger.warning("Ignoring the Garnett descriptors %s.", format_examples(ignored_descriptors))
    return pd.DataFrame(rows)


def _parse_named_lists(text: str) -> pd.DataFrame | None:
    """Return the table of a file that has such lines only, below any titles."""
    lines = [line for line in map(str.strip, text.splitlines()) if line and not line.startswith("#")]
    matches = [NAMED_LIST_PATTERN.fullmatch(line) for line in dropwhile(TITLE_PATTERN.fullmatch, lines)]
    rows = [match.groups() for match in matches if match is not None]
    return pd.DataFrame(rows, columns=["cell_type", "gene"]) if 0 < len(rows) == len(matches) else None
