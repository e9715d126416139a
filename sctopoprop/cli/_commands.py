"""The commands. Each validates its arguments, reads its inputs, calls the Python API and writes its outputs."""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

from anndata import AnnData

from sctopoprop import datasets, io, tl
from sctopoprop._anndata.keys import DEFAULT_KEY
from sctopoprop._anndata.maps import list_layout_keys
from sctopoprop._anndata.results_reader import StoredAnnotation
from sctopoprop._pipeline.suggestion import MAX_SUGGESTIONS
from sctopoprop._session.umap import restore_pipeline, write_umap
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.files import write_atomically
from sctopoprop._utils.validation import check_integer
from sctopoprop.cli._console import print_output
from sctopoprop.cli._inputs import (
    CommandInputs,
    call_with_options,
    connect_to_scheduler,
    load_data,
    read_label_argument,
    select_options,
)
from sctopoprop.cli._results import format_paths, read_study_design, write_results
from sctopoprop.cli._summary import print_summary
from sctopoprop.cli._validation import (
    FIGURE_KINDS,
    SHEET_KINDS,
    check_options,
    check_outputs,
    get_label_path,
    get_output_kind,
    is_same_path,
    list_input_paths,
    resolve_result_outputs,
)

DEMO_LABELS_PER_TYPE = 5
DEMO_DPI = 150

ASSAY_FEATURES = {
    "rna": "gene expression",
    "panel": "the gene expression of a panel",
    "atac": "chromatin accessibility",
    "intensity": "marker intensities",
}


def run_demo(args: Namespace) -> None:
    check_outputs([(path, get_output_kind(path, FIGURE_KINDS)) for path in args.outputs])
    adata = datasets.pbmc68k()
    true_types = adata.obs["bulk_labels"]
    labels = true_types.groupby(true_types, observed=True).sample(DEMO_LABELS_PER_TYPE, random_state=0)
    tl.propagate(adata, labels)
    _write_demo_figures(adata, args.outputs)
    print_summary(adata, DEFAULT_KEY)
    is_correct = adata.obs[DEFAULT_KEY].astype(object) == true_types.astype(object)
    is_correct = is_correct.drop(labels.index)
    print_output(
        f"\nWith {DEMO_LABELS_PER_TYPE} labels per cell type, the accuracy on the other {len(is_correct)} cells is "
        f"{is_correct.mean():.1%}."
    )
    print_output(f"Wrote {format_paths(args.outputs)}.")


def run_annotate(args: Namespace) -> None:
    check_options(args)
    outputs = resolve_result_outputs(args)
    inputs = CommandInputs.from_arguments(args)
    design = read_study_design(inputs.adata, args)
    inputs.call_with_labels(tl.propagate)
    if args.fates:
        with connect_to_scheduler(args.scheduler):
            call_with_options(tl.compute_fate_probabilities, args, inputs.adata, key=args.key_added)
    stores_data = any(kind != "text" for _, kind in outputs)
    if args.umap is not False and stores_data and not list_layout_keys(inputs.adata, args.key_added):
        with connect_to_scheduler(args.scheduler):
            write_umap(restore_pipeline(inputs.adata, args.key_added, args.n_jobs, args.device), args.key_added)
    write_results(inputs.adata, outputs, design, args)


def run_predict(args: Namespace) -> None:
    outputs = resolve_result_outputs(args)
    model = tl.Model.load(args.model)
    query = load_data(args)
    design = read_study_design(query, args)
    with connect_to_scheduler(args.scheduler):
        call_with_options(tl.predict, args, query, model)
    write_results(query, outputs, design, args)


def run_conformal(args: Namespace) -> None:
    check_options(args)
    if args.model is not None and args.model_output is None:
        raise InputError("`model` requires `model_output`.")
    outputs = resolve_result_outputs(args)
    model = None if args.model is None else tl.Model.load(args.model)
    adata = load_data(args)
    batch_key = StoredAnnotation(adata, args.key_added).batch_keys
    design = read_study_design(adata, Namespace(**vars(args), batch_key=batch_key))
    labels = read_label_argument(args, adata)
    calibrated_model = call_with_options(tl.conformal, args, adata, labels, model=model, key=args.key_added)
    write_results(adata, outputs, design, args)
    if calibrated_model is not None:
        calibrated_model.save(args.model_output)
        print_output(f"Wrote {format_paths([args.model_output])}.")


def run_fit(args: Namespace) -> None:
    check_options(args)
    check_outputs([(path, "model") for path in args.outputs], list_input_paths(args))
    model = CommandInputs.from_arguments(args).call_with_labels(tl.fit)
    for path in args.outputs:
        model.save(path)
    features = f"obsm[{model.use_rep!r}]" if model.assay is None else ASSAY_FEATURES[model.assay]
    if model.antibodies is not None:
        features += f" and {len(model.antibodies)} antibodies"
    print_output(f"The model predicts {len(model.classes)} cell types from {features}.")
    print_output(f"Wrote {format_paths(args.outputs)}.")


def run_suggest(args: Namespace) -> None:
    check_options(args)
    check_integer("n", args.n)
    sheet_path = args.output
    label_path = get_label_path(args)
    if label_path is not None and is_same_path(label_path, sheet_path):  # the sheet's labels are read below
        args.labels = None
        args.column = None
        args.cell_column = None
        args.label_sheet = None
    check_outputs([(sheet_path, get_output_kind(sheet_path, SHEET_KINDS))], list_input_paths(args))

    name_column = "cluster" if args.groupby else "cell"
    listed_names = io.read_suggested(sheet_path, name_column) if sheet_path.exists() else []
    inputs = CommandInputs.from_arguments(args)
    n_labeled = 0
    if listed_names:
        sheet_labels = call_with_options(
            io.read_labels, args, sheet_path, inputs.adata, column="label", cell_column=name_column, allow_empty=True
        )
        inputs = inputs.add_labels(sheet_labels)
        n_labeled = len(sheet_labels)

    # Unlabelled rows of the sheet can be suggested again, so request that many more.
    n_requested = min(args.n + len(listed_names) - n_labeled, MAX_SUGGESTIONS)
    suggestions = inputs.call_with_labels(tl.suggest, max(args.n, n_requested))
    is_listed = suggestions.index.astype(str).isin(listed_names)
    new_suggestions = suggestions[~is_listed].head(args.n)
    io.write_suggestions(new_suggestions, sheet_path)
    print_output(
        f"Added {len(new_suggestions)} {name_column}s to {format_paths([sheet_path])}, which has {n_labeled} labels."
    )
    print_output("Fill in its label column. Then pass it to 'sctopoprop annotate' as --labels, or run 'suggest' again.")


def run_label(args: Namespace) -> None:
    from sctopoprop import app
    from sctopoprop.app._outputs import get_journal_path, list_outputs

    check_options(args)
    check_outputs(
        [*list_outputs(args.output).values(), (get_journal_path(args.output), "text")], list_input_paths(args)
    )
    model = None if args.model is None else tl.Model.load(args.model)
    inputs = CommandInputs.from_arguments(args)
    with connect_to_scheduler(args.scheduler):
        app.run_server(
            inputs.adata,
            inputs.labels,
            markers=inputs.markers,
            model=model,
            output=args.output,
            source=args.data,
            parents=inputs.parents,
            **select_options(tl.propagate, inputs.get_term_arguments()),
            **select_options(app.run_server, args),
        )


def run_benchmark(args: Namespace) -> None:
    from sctopoprop import benchmark
    from sctopoprop.benchmark._cross_study import run_cross_study

    check_options(args)
    data_paths = args.data or []
    if args.speed and (args.size or args.rng is not None or len(data_paths) > 1):
        raise InputError("`speed` accepts one `data` file, no `rng`, and `sizes` instead of `size`.")
    if args.cross_study and (args.speed or args.size or data_paths):
        raise InputError("`cross_study` cannot be combined with `speed`, `size` or `data`.")
    for path in data_paths:
        if not path.exists():
            raise InputError(f"Cannot read {path}: no such file or directory.")
    # The benchmark adds files to its directory, which may therefore contain input files.
    check_outputs([(args.output, "directory")], [path for path in data_paths if path.is_dir()])
    if args.speed:
        call_with_options(benchmark.run_speed, args, args.output, data=data_paths[0] if data_paths else None)
    elif args.cross_study:
        call_with_options(run_cross_study, args, args.output, args.cross_study, seed=args.rng or 0)
    else:
        call_with_options(benchmark.run, args, args.output, data=data_paths, seed=args.rng or 0)
    print_output(f"Wrote {format_paths([args.output])}.")


COMMAND_HANDLERS: dict[str, Callable[[Namespace], None]] = {
    "demo": run_demo,
    "annotate": run_annotate,
    "label": run_label,
    "suggest": run_suggest,
    "fit": run_fit,
    "predict": run_predict,
    "conformal": run_conformal,
    "benchmark": run_benchmark,
}


def _write_demo_figures(adata: AnnData, paths: list[Path]) -> None:
    from matplotlib import pyplot

    from sctopoprop import pl

    pl.annotation(adata, show=False)
    figure = pyplot.gcf()
    try:
        for path in paths:
            with write_atomically(path) as temporary_path:
                figure.savefig(temporary_path, dpi=DEMO_DPI, bbox_inches="tight")
    finally:
        pyplot.close(figure)
