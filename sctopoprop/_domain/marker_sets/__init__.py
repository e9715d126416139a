"""The built-in marker sets, which `scripts/build_marker_sets.py` writes. A name is `SPECIES_TISSUE`."""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files

import pandas as pd

from sctopoprop._utils.exceptions import InputError

AUTOMATIC_SET_NAME = "auto"


def get_marker_set_names() -> list[str]:
    return list(_load_table()["set"].unique())


def check_marker_set_names(names: Sequence[str]) -> None:
    """Accept names of built-in sets, or the automatic selection alone."""
    if list(names) != [AUTOMATIC_SET_NAME]:
        for name in names:
            load_marker_set(name)


def load_marker_set(name: str) -> pd.DataFrame:
    """Return a row per marker, with the columns `type`, `gene`, `weight`, `parent` and `term_id`."""
    if name not in (names := get_marker_set_names()):
        raise InputError(f"{name!r} is not a built-in marker set. The sets are {', '.join(names)}.")
    table = _load_table()
    return table[table["set"] == name].drop(columns="set").reset_index(drop=True)


def combine_marker_sets(names: Sequence[str]) -> pd.DataFrame:
    """Return the markers of several sets. A type that more than one has takes the markers of the first."""
    table = pd.concat([load_marker_set(name).assign(set=name) for name in dict.fromkeys(names)], ignore_index=True)
    return table[table["set"] == table.groupby("type")["set"].transform("first")].drop(columns="set")


@cache
def _load_table() -> pd.DataFrame:
    with files(__name__).joinpath("markers.csv").open("rb") as file:
        return pd.read_csv(file)
