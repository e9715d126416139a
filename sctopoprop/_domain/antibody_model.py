"""The antibodies that an embedding includes, and their columns in other data."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sctopoprop._core.preprocessing.fusion import AntibodyProjection
from sctopoprop._domain.genes import match_genes
from sctopoprop._domain.modality import Modality
from sctopoprop._utils.arrays import remap_codes
from sctopoprop._utils.typing import IndexArray

# What tools add to an antibody's name: a prefix, a product line, or its barcode.
NAME_AFFIX_PATTERN = re.compile(r"(?i)^(?:adt|prot|anti)[_.-]|[_.-](?:total-?seq.?|adt|prot|[acgt]{10,})$")


@dataclass(frozen=True, eq=False)
class AntibodyModel:
    protein_key: str
    names: NDArray[np.str_]  # of all columns of the antibody matrix; empty strings if it is an array
    indices: IndexArray  # in `names`, of the input columns of `projection`
    projection: AntibodyProjection

    def find_columns(self, antibodies: Modality) -> IndexArray:
        """Return the column of `antibodies` for each input of the projection, or -1.

        If either side has no names, the columns match by position, provided that their counts are equal.
        """
        columns = np.flatnonzero(antibodies.feature_mask)
        names = pd.Index(self.names.tolist())
        available = antibodies.feature_names[columns]
        if (names == "").all() or (available == "").all():
            return columns[self.indices] if len(columns) == len(names) else np.full(len(self.indices), -1)
        matches = match_genes(names, available)
        loose_matches = match_genes(_remove_affixes(names), _remove_affixes(available))
        return remap_codes(np.where(matches >= 0, matches, loose_matches), columns)[self.indices]


def _remove_affixes(names: pd.Index) -> pd.Index:
    return pd.Index([NAME_AFFIX_PATTERN.sub("", str(name)) for name in names])
