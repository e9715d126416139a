"""What the page shows of an annotation: an array per color scale, and the items to review."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from sctopoprop._anndata.keys import ResultKeys
from sctopoprop._anndata.results_writer import STATUS_CODES
from sctopoprop._domain.result import CellStatus
from sctopoprop._pipeline.group_summary import describe_confined_populations
from sctopoprop.app._annotator import LevelResult
from sctopoprop.app._label_state import NO_TYPE, LabelState

MAX_REVIEW_ITEMS = 100
MIN_REVIEWED_SCORE = 0.6  # lower than the threshold of a suspect label, because a review is cheap
MAX_BYTE = 255
KEYS = ResultKeys()


def encode_result(state: LabelState, levels: Sequence[LevelResult], cell_names: pd.Index) -> dict[str, Any]:
    n_cells = len(cell_names)
    if not levels:
        return {
            "levelSerials": [],
            "typeIds": np.full(n_cells, NO_TYPE, np.int16),
            "statuses": np.full(n_cells, STATUS_CODES[CellStatus.UNKNOWN], np.uint8),
            "probabilities": np.zeros(n_cells, np.uint8),
            "novelty": np.zeros(n_cells, np.float32),
            "populationIds": np.full(n_cells, -1, np.int16),
            "populations": [],
            "suspects": [],
        }
    finest = levels[-1]
    columns = finest.columns
    return {
        "levelSerials": [level.serial for level in levels],
        "typeIds": finest.type_ids,
        "statuses": columns[KEYS.status].codes.astype(np.uint8),
        "probabilities": np.rint(MAX_BYTE * columns[KEYS.probability]).astype(np.uint8),
        "novelty": columns[KEYS.novelty].astype(np.float32),
        "populationIds": columns[KEYS.population].codes.astype(np.int16),
        "populations": _list_populations(finest.propagation.unknown_populations),
        "suspects": [item for level in levels for item in _list_suspects(state, level, cell_names)],
    }


def _list_populations(table: pd.DataFrame | None) -> list[dict[str, Any]]:
    if table is None:
        return []
    return [
        {
            "name": name,
            "nCells": int(row["n_cells"]),
            "nearestType": row["nearest_type"],
            "genes": row.get("symbols", row["genes"]),
            "note": " ".join(describe_confined_populations(table.loc[[name]])),
        }
        for name, row in table.head(MAX_REVIEW_ITEMS).iterrows()
    ]


def _list_suspects(state: LabelState, level: LevelResult, cell_names: pd.Index) -> list[dict[str, Any]]:
    audit = level.propagation.audit
    cells = np.flatnonzero(audit.error_scores > MIN_REVIEWED_SCORE)
    cells = cells[np.argsort(-audit.error_scores[cells], kind="stable")]
    return [
        {
            "cell": cell,
            "name": str(cell_names[cell]),
            "label": (label := str(level.propagation.training_labels[cell])),
            "scopeId": state.types[state.find_type(label)].parent_id,
            "likelier": "" if pd.isna(likelier := audit.alternative_types[cell]) else str(likelier),
        }
        for cell in cells[:MAX_REVIEW_ITEMS].tolist()
    ]
