"""Render the report's page, paragraphs, tables and figures as HTML. All text is escaped."""

import re
from base64 import b64encode
from collections.abc import Mapping, Sequence
from html import escape
from io import BytesIO
from typing import Any

import pandas as pd

from sctopoprop.pl._report_figures import Plot, save_plot

MAX_TABLE_ROWS = 200
IMAGE_DPI = 180
CSS_PIXELS_PER_INCH = 120
MIN_CSS_PIXELS_PER_INCH = 75
COLUMN_HEADINGS = {
    "n_cells": "cells",
    "share": "fraction",
    "guess": "predicted type",
    "stands_for": "cells represented",
    "ci_lower": "95% interval from",
    "ci_upper": "to",
    "p_value": "p",
    "p_adjusted": "adjusted p",
    "mean_prob": "mean probability",
    "genes": "marker genes",
    "local_genes": "higher than in neighbouring populations",
    "absent_genes": "absent, unlike in neighbouring populations",
}
GENE_LIST_COLUMNS = ("genes", "symbols", "local_genes", "absent_genes")
HYPHENATED_WORD = re.compile(r"(?<!\S)[^\s-]+-\S+")  # a browser would break HLA-DRA at its hyphen
COLUMN_FORMATS = {
    "share": "{:.1%}",
    "mito_share": "{:.1%}",
    "library_size": "{:,.0f}",
    "doubt": "{:.4f}",
    "p_value": "{:.2g}",
    "p_adjusted": "{:.2g}",
}
NUMBER_FORMATS = {"f": "{:.2f}", "i": "{:,}"}  # by dtype kind
PAGE_HEADER = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #222; background: #fff; max-width: 76rem; margin: 2rem auto;
  padding: 0 1rem }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #ddd }
h1 { margin-bottom: 0; overflow-wrap: anywhere }
h3 { font-size: 15px; margin-bottom: .2rem }
ul { margin-top: 0 }
p, ul { max-width: 52rem }
summary { cursor: pointer; color: #2b6a9b }
img { display: block; max-width: 100%; margin: 1rem 0 }
.table, .figure { overflow-x: auto }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .6rem; border-bottom: 1px solid #e6e6e6; text-align: left; vertical-align: top }
td span { white-space: nowrap }
.number { text-align: right }
.verdict { font-size: 18px; font-weight: 600; padding: .6rem 1rem; background: #f5f5f5; border-left: 6px solid #2e7d4f }
.verdict.caution { border-color: #d98b00 }
.verdict.poor { border-color: #c0392b }
</style>"""


def render_page(name: str, sections: Mapping[str, str]) -> str:
    """Return a complete page about the data set `name`, from the HTML of each section title. Empty ones are omitted."""
    body = "".join(
        f"<section><h2>{escape(title)}</h2>{content}</section>\n" for title, content in sections.items() if content
    )
    title = escape(f"{name}: cell type annotation")
    return f"{PAGE_HEADER}<title>{title}</title></head><body><h1>{title}</h1>\n{body}</body></html>\n"


def render_list(title: str, items: Sequence[str]) -> str:
    """Return plain texts as a list under a heading, or nothing if there is none."""
    elements = "".join(f"<li>{escape(item)}</li>" for item in items)
    return elements and f"<h3>{escape(title)}</h3><ul>{elements}</ul>"


def render_details(summary: str, html: str) -> str:
    """Return content that is collapsed until the reader opens it."""
    return f"<details><summary>{escape(summary)}</summary>{html}</details>"


def render_paragraph(text: str, css_class: str | None = None) -> str:
    """Return plain text as a paragraph."""
    attributes = "" if css_class is None else f' class="{escape(css_class)}"'
    return f"<p{attributes}>{escape(text)}</p>"


def render_figure(alt_text: str, plot: Plot) -> str:
    """Return the figure as an embedded PNG image. A wide one scrolls, because its text would be too small."""
    buffer = BytesIO()
    width = save_plot(plot, buffer, "png", IMAGE_DPI)
    source = f"data:image/png;base64,{b64encode(buffer.getvalue()).decode()}"
    size = f'width="{width * CSS_PIXELS_PER_INCH:.0f}" style="min-width: {width * MIN_CSS_PIXELS_PER_INCH:.0f}px"'
    return f'<div class="figure"><img alt="{escape(alt_text)}" {size} src="{source}"></div>'


def render_table(table: pd.DataFrame) -> str:
    """Return the first `MAX_TABLE_ROWS` rows with their index. Empty columns are omitted."""
    columns = []
    for name, values in table.head(MAX_TABLE_ROWS).reset_index().items():
        has_value = values.notna() & (values != "")
        if has_value.any():
            columns.append(_render_column(name, values))
    rows = "".join(f"<tr>{''.join(row)}</tr>\n" for row in zip(*columns, strict=True))
    html = f'<div class="table"><table>{rows}</table></div>'
    if len(table) > MAX_TABLE_ROWS:
        html += render_paragraph(f"The first {MAX_TABLE_ROWS} of {len(table):,} rows are shown.")
    return html


def _render_column(name: Any, values: pd.Series) -> list[str]:
    """Return the `th` element, followed by one `td` element per value."""
    dtype_kind = values.dtype.kind
    value_format = COLUMN_FORMATS.get(name, NUMBER_FORMATS.get(dtype_kind, "{}"))
    attributes = ' class="number"' if dtype_kind in NUMBER_FORMATS else ""
    if dtype_kind == "b":
        values = values.map({True: "yes", False: "no"})
    heading = COLUMN_HEADINGS.get(name, str(name).replace("_", " "))
    elements = [f"<th{attributes}>{escape(heading)}</th>"]
    for value in values:
        text = "" if pd.isna(value) else value_format.format(value)
        html = HYPHENATED_WORD.sub(r"<span>\g<0></span>", escape(text)) if name in GENE_LIST_COLUMNS else escape(text)
        elements.append(f"<td{attributes}>{html}</td>")
    return elements
