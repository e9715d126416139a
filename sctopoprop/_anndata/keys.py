"""The names of the AnnData slots that the package writes. No other module builds them."""

import re
from collections.abc import Iterable, Iterator
from itertools import count

DEFAULT_KEY = "stp"
SLOTS = ("obs", "obsm", "obsp", "uns")  # `uns` describes the other slots, so it is written last
MAX_COLUMN_NAME_LENGTH = 100
# In a zarr store a column is a directory, so its name must be valid on every file system.
UNSAFE_CHARACTERS = re.compile(r'[\x00-\x1f/\\:*?"<>|]|[. ]$')


class ResultKeys:
    """The slot names for one `key_added`. They are part of the stored format, and `docs/results.md` describes them."""

    def __init__(self, key: str = DEFAULT_KEY) -> None:
        # obs; `label` is also the uns key of the annotation's metadata
        self.label = key
        self.best = f"{key}_best"
        self.probability = f"{key}_prob"
        self.error_probability = f"{key}_error"
        self.status = f"{key}_status"
        self.set_names = f"{key}_set"
        self.set_size = f"{key}_set_size"
        self.common_ancestor = f"{key}_sure"
        self.term_id = f"{key}_ontology_term_id"
        self.common_term_id = f"{key}_sure_ontology_term_id"
        self.novelty = f"{key}_novelty"
        self.population = f"{key}_unknown"
        self.training_labels = f"{key}_evidence"
        self.label_error = f"{key}_doubt"
        self.alternative_type = f"{key}_likelier"
        self.is_reference_cell = f"{key}_seen"
        self.stability = f"{key}_stability"
        self.pseudotime = f"{key}_time"
        self.density_cluster = f"{key}_basin"
        self.terminal_state = f"{key}_terminal_state"
        self.seeds = f"{key}_seeds"  # also in uns
        self.is_undescribed = get_undescribed_key(self.seeds)
        # obsm
        self.probabilities = f"{key}_probs"
        self.prediction_sets = f"{key}_sets"
        self.fate_probabilities = f"{key}_fate_probs"
        self.eigenvectors = f"X_{key}_modes"
        self.umap = f"X_{key}_umap"
        # obsp
        self.connectivities = f"{key}_connectivities"
        self.distances = f"{key}_distances"
        self.transitions = f"{key}_transitions"  # also in uns
        # uns
        self.neighbors_metadata = f"{key}_neighbors"
        self.audit_metadata = f"{key}_audit"
        self.eigenpairs_metadata = f"{key}_modes"
        self.umap_metadata = f"{key}_umap"
        self.fates_metadata = f"{key}_fates"
        self.persistence_metadata = f"{key}_persistence"

    @property
    def exported_details(self) -> list[str]:
        """The obs columns that a table of labels has beside the label."""
        return [
            self.best,
            self.probability,
            self.status,
            self.set_names,
            self.novelty,
            self.population,
            self.error_probability,
            self.term_id,
            self.common_term_id,
        ]

    def generate_edited_names(self) -> Iterator[str]:
        """Yield the names for copies of an edited label column."""
        yield f"{self.label}_edited"
        for number in count(2):
            yield f"{self.label}_edited_{number}"

    def get_probability_columns(self, classes: Iterable[object]) -> list[str]:
        """Return one name per class. They are distinct on a file system that ignores letter case."""
        names: dict[str, str] = {}
        for cell_type in classes:
            base_name = UNSAFE_CHARACTERS.sub("_", f"{self.probability}_{cell_type}"[:MAX_COLUMN_NAME_LENGTH])
            name = base_name
            number = 1
            while name.casefold() in names:
                number += 1
                name = f"{base_name}_{number}"
            names[name.casefold()] = name
        return list(names.values())


class InputKeys:
    """The slot names under which the labelling app stores its inputs. Levels are numbered from 1."""

    def __init__(self, key: str = DEFAULT_KEY) -> None:
        self._key = key
        self.metadata = f"{key}_input"  # uns
        self.mask = f"{key}_input_mask"  # obs and var

    def get_label_column(self, level: int, source: str) -> str:
        return f"{self._key}_input{level}_{source}"

    def get_level_key(self, level: int) -> str:
        """Return the `key_added` of the results of a level that a finer one refines."""
        return f"{self._key}_level{level}"


def get_colors_key(column: str) -> str:
    """Return the uns key under which scanpy keeps the colors of an obs column."""
    return f"{column}_colors"


def get_embedding_metadata_key(embedding_key: str) -> str:
    return embedding_key.removeprefix("X_")


def is_result_key(name: str, key: str) -> bool:
    """Return whether a slot name belongs to the results under `key`."""
    return name == key or name.startswith((f"{key}_", f"X_{key}_"))


def is_package_key(name: str, key: str = DEFAULT_KEY) -> bool:
    """Return whether a slot name belongs to the results under `key` or under the default key."""
    return is_result_key(name, key) or is_result_key(name, DEFAULT_KEY)


def get_undescribed_key(seeds_key: str) -> str:
    """Return the obs column of the cells that the markers behind some seeds do not describe."""
    return f"{seeds_key}_unknown"
