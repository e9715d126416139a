"""The two ways to start the app. Each imports its own libraries, which take time."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from anndata import AnnData

from sctopoprop._anndata.elements import copy_shallow
from sctopoprop._anndata.transaction import check_key_added
from sctopoprop._docs import document_parameters
from sctopoprop._domain.dataset import CellDataset
from sctopoprop._domain.label_table import LabelsLike
from sctopoprop._utils.hashing import compute_digest
from sctopoprop._utils.logging import logger
from sctopoprop._utils.typing import FilePath
from sctopoprop._utils.validation import check_integer
from sctopoprop.app._annotator import Annotator
from sctopoprop.app._controller import Controller
from sctopoprop.app._data_view import DataView
from sctopoprop.app._history import History
from sctopoprop.app._initial_labels import read_initial_labels
from sctopoprop.app._journal import Journal
from sctopoprop.app._label_state import LabelState
from sctopoprop.app._options import AppOptions
from sctopoprop.app._outputs import JOURNAL_SUFFIX, Exporter, get_journal_path
from sctopoprop.app._stored_inputs import read_inputs
from sctopoprop.tl import Model

if TYPE_CHECKING:
    from anywidget import AnyWidget

DEFAULT_HOST = "127.0.0.1"
DEFAULT_HEIGHT = 680


@document_parameters
def run_server(
    adata: AnnData,
    labels: LabelsLike | None = None,
    *,
    markers: Any = None,
    model: Model | None = None,
    output: FilePath | None = None,
    source: FilePath | None = None,
    journal: FilePath | None = None,
    host: str = DEFAULT_HOST,
    port: int = 0,
    open_browser: bool = True,
    **options: Any,
) -> None:
    """Serve the :doc:`labelling app </app>` until Ctrl-C, which saves the data. It prints the page's URL.

    Parameters
    ----------
    labels
        The initial labels, in any form that :func:`~sctopoprop.tl.propagate` accepts. By default, those of the journal,
        or else those that the app saved in `adata`, or else none.
    markers
        Start from the weak labels of :func:`~sctopoprop.tl.seed_from_markers` with these markers.
    model
        Start from the prediction of this model, as weak labels.
    output
        The h5ad file or zarr store that the page saves. The label table, the model and the report are saved beside it.
        Without it, the results are saved only in `adata`.
    source
        The file that `adata` was read from, as in :func:`~sctopoprop.io.write_data`.
    journal
        The file that records every change, and from which the app resumes. By default `output` with the suffix
        `.journal` added, or else a file in the working directory that is named after the data and the initial labels.
    host
        The address to listen on. Other machines cannot reach the default. The connection is not encrypted.
    port
        By default, a free one.
    open_browser
        Open the page in the default browser.
    options
        Any other option of :func:`~sctopoprop.tl.propagate`, except `within`.

    Returns
    -------
    `None`. Saving writes the results and :ref:`the input labels <saved-inputs>` to `adata`.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> stp.app.run_server(stp.datasets.pbmc68k(), output="pbmc.h5ad")  # doctest: +SKIP
    """
    from sctopoprop.app._server import check_no_event_loop, open_listener, serve_app

    check_no_event_loop()
    with open_listener(host, port) as listener:
        controller = create_controller(adata, labels, markers, model, output, source, journal, options)
        try:
            serve_app(controller, listener, host, open_browser=open_browser)
        except KeyboardInterrupt:
            if controller.has_unsaved_labels:
                logger.info("Saving the data.")
                controller.save_output("data")
        finally:
            controller.close()


@document_parameters
def create_widget(
    adata: AnnData,
    labels: LabelsLike | None = None,
    *,
    markers: Any = None,
    model: Model | None = None,
    output: FilePath | None = None,
    journal: FilePath | None = None,
    height: int = DEFAULT_HEIGHT,
    **options: Any,
) -> AnyWidget:
    """Create the :doc:`labelling app </app>` as a notebook widget. It uses only the kernel's connection.

    Parameters
    ----------
    labels
        The initial labels, as in :func:`run_server`.
    markers
        The markers to start from, as in :func:`run_server`.
    model
        The model to start from, as in :func:`run_server`.
    output
        The file that the widget saves, as in :func:`run_server`.
    journal
        The record of the changes, as in :func:`run_server`.
    options
        Other options, as in :func:`run_server`.
    height
        In pixels.

    Returns
    -------
    The widget, which a notebook displays. Its Save button writes the results to `adata`.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> stp.app.create_widget(stp.datasets.pbmc68k(), markers="human_immune")  # doctest: +SKIP
    """
    from sctopoprop.app._widget import LabelingWidget

    check_integer("height", height)
    return LabelingWidget(create_controller(adata, labels, markers, model, output, None, journal, options), height)


def create_controller(
    adata: AnnData,
    labels: LabelsLike | None,
    markers: Any,
    model: Model | None,
    output: FilePath | None,
    source: FilePath | None,
    journal: FilePath | None,
    arguments: Mapping[str, Any],
) -> Controller:
    options = AppOptions.from_arguments(adata, arguments)
    check_key_added(adata, options.key, [labels])
    output_path = _resolve_path(output)
    source_path = _resolve_path(source)
    exporter = Exporter.from_paths(adata, output_path, source_path)
    working_copy = copy_shallow(adata)  # the worker writes to it while the user's program runs
    options.write_masks(working_copy)
    initial = read_initial_labels(working_copy, labels, markers, model, options)
    default_start = initial.state or read_inputs(adata, options.key)
    annotator = Annotator(working_copy, options)
    dataset = annotator.get_session(0).pipeline.dataset
    data = DataView(working_copy, adata.obs.columns, dataset, options.key, options.literals.get("n_jobs"))

    data_digest = compute_digest("\n".join(adata.obs_names.astype(str).tolist()))
    journal_path = _resolve_path(journal) or (output_path and get_journal_path(output_path))
    journal_path = journal_path or _get_default_journal_path(adata, dataset, data_digest, initial.state)
    history = History(Journal(journal_path, data_digest), initial.state, default_start)

    title = next((path.name for path in (source_path, output_path) if path), "AnnData")
    controller = Controller(title, annotator, data, history, exporter)
    if history.revision:
        controller.add_notice(f"Your labels were restored from {journal_path.name}.")
    elif initial.match_summary:
        controller.add_notice(initial.match_summary)
    return controller


def _get_default_journal_path(adata: AnnData, dataset: CellDataset, data_digest: str, start: LabelState | None) -> Path:
    """Return a path in the working directory. Data sets often share cell names, so its digest covers values too."""
    values = dataset.embedding.coordinates if dataset.embedding else dataset.load_expression_fingerprint()
    labels = () if start is None else (start.types, start.type_ids)
    digest = compute_digest(data_digest, adata.shape, adata.filename, values, *labels)
    return Path.cwd() / f"sctopoprop-{digest[:8]}{JOURNAL_SUFFIX}"


def _resolve_path(path: FilePath | None) -> Path | None:
    return None if path is None else Path(path).expanduser().absolute()
