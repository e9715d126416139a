"""Convert nested mappings and lists, as from JSON and YAML, to records."""

import reprlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from sctopoprop._domain.marker_table import headers
from sctopoprop._domain.marker_table.columns import TableOptions
from sctopoprop._domain.marker_table.layouts import convert_gene_list, convert_table
from sctopoprop._domain.marker_table.long_tables import parse_weights
from sctopoprop._domain.marker_table.row_filters import SPECIES_CODES
from sctopoprop._domain.marker_table.values import SIGN_WORDS, get_text, parse_number
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.logging import format_examples, logger

type Attributes = dict[str, Any]  # of a cell type, by the column name of its records

CONTAINER_KEYS = ("celltypes", "types", "markers", "markergenes", "genesets", "signatures")
SUBTYPE_KEYS = ("subtypes", "children", "subsets")
NAME_KEYS = (*headers.TYPE_HEADERS, "name")
METADATA_KEYS = ("metadata", "version", "title", "name", "date", "author")
# YAML aliases can expand a small file exponentially.
MAX_ENTRIES = 500_000
MAX_DEPTH = 30


def convert_markers(markers: object, options: TableOptions) -> pd.DataFrame:
    """Return the records of a DataFrame, a mapping or a list of mappings."""
    table = _convert_to_table(markers, options)
    if table is not None:
        return convert_table(table, options)
    if not (isinstance(markers, Mapping) or _is_mapping_list(markers)):
        raise InputError(
            f"`markers` must be a mapping from cell type to genes or a DataFrame, got {type(markers).__name__}."
        )
    collector = _RecordCollector(options)
    collector.add_types(markers, {}, 0)
    return collector.build_records()


@dataclass
class _RecordCollector:
    options: TableOptions
    rows: list[dict[str, Any]] = field(default_factory=list)
    tables: list[pd.DataFrame] = field(default_factory=list)
    ignored_keys: dict[object, None] = field(default_factory=dict)
    n_entries: int = 0

    def build_records(self) -> pd.DataFrame:
        if self.ignored_keys:
            logger.info("Ignoring the keys %s of the markers.", format_examples(self.ignored_keys))
        if self.options != TableOptions() and not self.tables:
            raise InputError("`layout`, `type_column`, `gene_column` and `weight_column` apply only to a table.")
        if not (self.rows or self.tables):
            raise InputError("`markers` contains no genes.")
        parts = list(self.tables)
        if self.rows:
            records = pd.DataFrame(self.rows, dtype=object)
            parts.append(records.assign(gene=get_text(records["gene"]), weight=parse_weights(records["weight"])))
        return pd.concat(parts, ignore_index=True).fillna({"weight": 1.0})

    def add_types(self, node: Any, attributes: Attributes, depth: int) -> None:
        """Add a mapping from cell type to definition, or a list of definitions that have a name."""
        self._count_entry(depth)
        if not isinstance(node, Mapping):
            if not _is_mapping_list(node):
                raise InputError(f"Expected a mapping from cell type to genes, got {reprlib.repr(node)}.")
            for item in node:
                name_key = _find_key(item, NAME_KEYS)
                if name_key is None:
                    self.add_types(item, attributes, depth + 1)
                else:
                    self.add_type(item[name_key], _remove_key(item, name_key), attributes, depth + 1)
            return

        container_key = _find_key(node, CONTAINER_KEYS)
        if container_key is not None and _is_nested(node[container_key]):
            self.ignored_keys |= dict.fromkeys(_remove_key(node, container_key))
            self.add_types(node[container_key], attributes, depth + 1)
            return
        _check_distinct_groups(node)
        for key, value in node.items():
            header = headers.normalize_header(key)
            is_comment = str(key).startswith("_") or header in METADATA_KEYS or headers.is_annotation_header(header)
            if is_comment and isinstance(value, str | int | float | Mapping) and not _has_gene_keys(value):
                self.ignored_keys[key] = None
            elif _is_group(value):
                attribute = "species" if _is_species(key) else "tissue"
                logger.info("Reading the key %r of the markers as a %s.", key, attribute)
                self.add_types(value, attributes | {attribute: key}, depth + 1)
            else:
                self.add_type(key, value, attributes, depth + 1)

    def add_type(self, name: object, definition: Any, attributes: Attributes, depth: int) -> None:
        """Add a table, a list of genes, a mapping from gene to weight, or a mapping with keys such as `markers`."""
        if isinstance(name, Mapping | list):
            raise InputError(f"The name of a cell type must be text, got {reprlib.repr(name)}.")
        if isinstance(definition, pd.DataFrame):
            self.tables.append(convert_gene_list(definition, name, self.options).assign(**attributes))
            return
        own_attributes = attributes | {"type": name}
        if not _has_gene_keys(definition):
            self._add_genes(definition, 1, own_attributes, depth)
            return

        for key, value in definition.items():
            attribute = headers.get_attribute_name(headers.normalize_header(key))
            if attribute is not None and not isinstance(value, Mapping | list):
                own_attributes[attribute] = value
        self._add_genes(None, 1, own_attributes, depth)  # a type without genes can still link two others
        self._add_gene_keys(definition, 1, own_attributes, depth)
        for key, value in definition.items():
            header = headers.normalize_header(key)
            subtypes = value if header in SUBTYPE_KEYS else {key: value}
            if (header in SUBTYPE_KEYS and value) or (_has_gene_keys(value) and not headers.is_gene_header(header)):
                self.add_types(subtypes, attributes | {"parent": name}, depth + 1)

    def _add_gene_keys(self, definition: Mapping[Any, Any], sign: int, attributes: Attributes, depth: int) -> None:
        weight = _get_weight(definition)
        for key, value in definition.items():
            header = headers.normalize_header(key)
            if headers.is_gene_header(header):
                list_sign = headers.get_list_sign(header) or sign
                self._add_genes(value, list_sign, attributes | {"weight": weight}, depth + 1)

    def _add_genes(self, genes: Any, sign: int, attributes: Attributes, depth: int) -> None:
        self._count_entry(depth)
        if _has_gene_keys(genes):
            self._add_gene_keys(genes, sign, attributes, depth)
            return
        if _has_species_keys(genes):
            for species, species_genes in genes.items():
                self._add_genes(species_genes, sign, attributes | {"species": species}, depth + 1)
            return
        for gene, weight in _list_weights(genes, attributes):
            if isinstance(gene, Mapping):
                self._add_genes(gene, sign, attributes, depth + 1)
            else:
                self._count_entry(depth)
                self.rows.append(attributes | {"gene": gene, "weight": weight if sign > 0 else _negate(weight)})

    def _count_entry(self, depth: int) -> None:
        self.n_entries += 1
        if self.n_entries > MAX_ENTRIES or depth > MAX_DEPTH:
            raise InputError(f"`markers` exceeds the limit of {MAX_ENTRIES:,} entries or of {MAX_DEPTH} levels.")


def _convert_to_table(markers: Any, options: TableOptions) -> pd.DataFrame | None:
    """Return a DataFrame for a table in any of the forms of `DataFrame.to_dict`, and None for other input."""
    if isinstance(markers, pd.DataFrame | pd.Series):
        return pd.DataFrame(markers)
    if isinstance(markers, Mapping):
        if isinstance(names := markers.get("names"), np.ndarray) and names.dtype.names:  # scanpy's rank_genes_groups
            arrays = {key: values for key, values in markers.items() if isinstance(values, np.ndarray)}
            return pd.concat({key: pd.DataFrame(values) for key, values in arrays.items()}, axis=1).swaplevel(axis=1)
        type_key = _find_key(markers, (*headers.TYPE_HEADERS, headers.DECOUPLER_TYPE_HEADER))
        is_declared = options.column_names or (type_key is not None and _has_gene_keys(markers))
        lengths = {len(values) if _is_flat_collection(values) else None for values in markers.values()}
        return pd.DataFrame(markers) if is_declared and len(lengths) == 1 and None not in lengths else None
    if _is_mapping_list(markers) and len(markers[0]) > 1 and (options.column_names or _has_gene_keys(markers[0])):
        is_flat = all(
            not _is_nested(value) and not isinstance(value, Mapping) for row in markers for value in row.values()
        )
        return pd.DataFrame(markers) if is_flat else None
    return None


def _list_weights(genes: Any, attributes: Attributes) -> Iterator[tuple[Any, Any]]:
    """Yield each gene with its weight. An item of a list can itself be a mapping."""
    default_weight = attributes.get("weight", 1)
    if isinstance(genes, pd.Series) and pd.api.types.is_numeric_dtype(genes):
        genes = genes.to_dict()
    if isinstance(genes, Mapping):
        pairs: Iterable[tuple[Any, Any]] = genes.items()
    elif genes is None or isinstance(genes, str):
        pairs = [(genes, default_weight)]
    elif isinstance(genes, Iterable):
        pairs = [(gene, default_weight) for gene in genes] or [(None, default_weight)]
    else:
        pairs = [([], None)]
    for gene, weight in pairs:
        if isinstance(gene, list) or isinstance(weight, Mapping | list):
            raise InputError(
                f"The markers of {attributes['type']!r} must be a list of genes or a mapping from gene to weight, "
                f"got {reprlib.repr(genes)}."
            )
        yield gene, weight


def _get_weight(definition: Mapping[Any, Any]) -> object:
    weight: object = 1
    is_negative = False
    for key, value in definition.items():
        header = headers.normalize_header(key)
        if headers.WEIGHT_PATTERN.fullmatch(header):
            weight = value
        elif isinstance(value, str | int) and (headers.SIGN_PATTERN.fullmatch(header) or header == "type"):
            is_negative = parse_number(str(value), SIGN_WORDS) == -1
    return _negate(weight) if is_negative else weight


def _negate(weight: object) -> object:
    number = parse_number(str(weight or 1), SIGN_WORDS)
    return weight if number is None or weight == 0 else -abs(number)


def _find_key(mapping: Mapping[Any, Any], expected_headers: tuple[str, ...]) -> Any:
    keys = {headers.normalize_header(key): key for key in mapping}
    return next((keys[header] for header in expected_headers if header in keys), None)


def _remove_key(mapping: Mapping[Any, Any], removed_key: object) -> dict[Any, Any]:
    return {key: value for key, value in mapping.items() if key != removed_key}


def _is_mapping_list(node: object) -> bool:
    return isinstance(node, list) and bool(node) and all(isinstance(item, Mapping) for item in node)


def _is_flat_collection(node: object) -> bool:
    return isinstance(node, list | Mapping) and not _is_mapping_list(node) and not _has_gene_keys(node)


def _is_nested(node: object) -> bool:
    """Return whether a node has lists or text below its keys, unlike a list of genes or a mapping to weights."""
    if not isinstance(node, Mapping):
        return _is_mapping_list(node)
    return any(isinstance(value, Mapping | list | tuple | set | pd.DataFrame) for value in node.values())


def _has_gene_keys(node: object) -> bool:
    """Return whether a node has keys such as `markers`. A key with a numeric value, as in {"up": 1}, is a gene."""
    if not isinstance(node, Mapping):
        return False
    return any(
        (headers.is_gene_header(header := headers.normalize_header(key)) or header in (*SUBTYPE_KEYS, "parent"))
        and not isinstance(value, Real)
        for key, value in node.items()
    )


def _is_species(key: object) -> bool:
    return str(key).casefold() in SPECIES_CODES


def _has_species_keys(node: object) -> bool:
    return isinstance(node, Mapping) and bool(node) and all(map(_is_species, node))


def _check_distinct_groups(node: Mapping[Any, Any]) -> None:
    """Reject groups that all have the same keys, such as "rna" and "protein": either level can be the cell types."""
    groups = [value for key, value in node.items() if isinstance(value, Mapping) and not _is_species(key)]
    key_sets = [set(group) for group in groups if _is_group(group) and not _find_key(group, CONTAINER_KEYS)]
    if len(key_sets) > 1 and all(keys == key_sets[0] for keys in key_sets):
        raise InputError(
            f"The cell types can be {format_examples(node)} or {format_examples(groups[0])}. List each type's genes "
            "directly below its name, or below the keys 'markers' and 'negative_markers'."
        )


def _is_group(node: Any) -> bool:
    """Return whether a node has several cell types, as the value of a tissue or a species does."""
    if _is_mapping_list(node):
        return all(_has_gene_keys(item) and _find_key(item, ("name", *headers.SPECIFIC_TYPE_HEADERS)) for item in node)
    if not isinstance(node, Mapping):
        return False
    container = node.get(_find_key(node, ("celltypes", "types")))
    return _is_nested(container) or (_is_nested(node) and not (_has_gene_keys(node) or _has_species_keys(node)))
