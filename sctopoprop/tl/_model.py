"""The public handle of a reference model."""

from typing import Any

import numpy as np

from sctopoprop._domain.reference_model import ReferenceModel
from sctopoprop._storage.model_file import load_model, save_model
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.typing import FilePath


class Model:
    """A trained reference model. :func:`~sctopoprop.tl.fit` and :meth:`load` create it."""

    def __init__(self, reference: ReferenceModel) -> None:
        self._reference = reference

    def __repr__(self) -> str:
        return (
            f"Model(method={self.method!r}, classes={self.classes}, coverage={self.coverage}, use_rep={self.use_rep!r})"
        )

    @property
    def method(self) -> str:
        """The name of the method."""
        return self._reference.method

    @property
    def classes(self) -> list[Any]:
        """The cell types, in the order of the columns of the probabilities."""
        return list(self._reference.classes)

    @property
    def term_ids(self) -> dict[Any, str]:
        """The Cell Ontology ID of each cell type that has one."""
        return {name: term for name in self.classes if (term := self._reference.terms.get_term_id(name))}

    @property
    def coverage(self) -> float:
        """The default target coverage of its prediction sets."""
        return self._reference.coverage

    @property
    def use_rep(self) -> str | None:
        """The obsm key that it reads of a query, or `None` if it reads genes."""
        return self._reference.use_rep

    @property
    def genes(self) -> np.ndarray | None:
        """The genes, peaks or markers of the reference, or `None` if it reads an embedding."""
        return self._reference.genes

    @property
    def assay(self) -> str | None:
        """The assay of its features, or `None` if it reads an embedding."""
        return self._reference.assay

    @property
    def antibodies(self) -> np.ndarray | None:
        """The antibodies that it reads beside the RNA, or `None`. The columns of an array have empty names."""
        antibodies = self._reference.antibodies
        return None if antibodies is None else antibodies.names[antibodies.indices]

    @property
    def chosen(self) -> dict[str, Any]:
        """The parameters that were selected from the data, such as the direction."""
        return dict(self._reference.selected_params)

    @property
    def identity(self) -> str:
        """A digest of what was learned. Saving and conformal calibration don't change it."""
        return self._reference.digest

    def save(self, path: FilePath) -> None:
        """Write the model atomically, as arrays and JSON with no pickle.

        Parameters
        ----------
        path
            The file to write. By convention, its name ends in `.stp`.
        """
        save_model(self._reference, path)

    @classmethod
    def load(cls, path: FilePath) -> Model:
        """Read a model.

        Parameters
        ----------
        path
            A file that :meth:`save` wrote, in this or an earlier release.

        Returns
        -------
        The model.
        """
        return cls(load_model(path))


def get_reference_model(model: object) -> ReferenceModel:
    """Unwrap the argument `model` of a public function."""
    if not isinstance(model, Model):
        raise InputError(f"`model` must be a Model from `tl.fit` or `Model.load`, got a {type(model).__name__}.")
    return model._reference
