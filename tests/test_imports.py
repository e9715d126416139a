"""The modules that the package imports, and its errors for missing optional dependencies."""

import subprocess
import sys

import pytest

import sctopoprop as stp

ONTOLOGY_MODULE = "cellxgene_ontology_guide.supported_versions"
SLOW_IMPORTS = {
    "anndata",
    "dask",
    "matplotlib",
    "numba",
    "numpy",
    "pandas",
    "scanpy",
    "scipy",
    "sklearn",
    "torch",
    "zarr",
}


def get_imported_modules(statement):
    script = f"import contextlib, sys\nwith contextlib.suppress(SystemExit): {statement}\nprint(*sys.modules)"
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    return set(process.stdout.splitlines()[-1].split())


@pytest.mark.parametrize("arguments", [["--help"], ["annotate", "--help"], ["--version"]])
def test_main_help_imports_no_scientific_library(arguments):
    modules = get_imported_modules(f"from sctopoprop.cli import main; main({arguments})")
    assert "sctopoprop.cli._parser" in modules
    assert not modules & SLOW_IMPORTS


def test_import_tl_and_io_loads_neither_scanpy_nor_matplotlib():
    assert not get_imported_modules("import sctopoprop.tl, sctopoprop.io") & {"scanpy", "matplotlib"}


def test_propagate_labels_that_are_ids_does_not_import_ontology():
    labels = "{adata.obs_names[0]: 'CL:0000084', adata.obs_names[1]: 'CL:0000236'}"
    statement = f"import sctopoprop as stp; adata = stp.datasets.lineage(100); stp.tl.propagate(adata, {labels})"
    assert ONTOLOGY_MODULE not in get_imported_modules(statement)


def test_compute_umap_small_data_imports_no_slow_library():
    statement = "import sctopoprop as stp; stp.tl.compute_umap(stp.datasets.lineage(300))"
    assert not get_imported_modules(statement) & {"matplotlib", "numba", "scanpy", "sklearn"}


def test_import_adds_no_logging_handler():
    script = "import logging, sctopoprop.tl; assert not logging.getLogger('sctopoprop').hasHandlers()"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_main_module_missing_argument_exits_with_usage_error():
    process = subprocess.run([sys.executable, "-m", "sctopoprop", "annotate"], capture_output=True, text=True)
    assert process.returncode == 2
    assert process.stderr.startswith("error: ")
    assert "DATA" in process.stderr


@pytest.mark.parametrize(
    ("module_name", "extra", "call_feature"),
    [
        ("torch", "gpu", lambda adata, _: stp.tl.propagate(adata, "cell_type", device="cpu")),
        ("ripser", "loops", lambda adata, _: stp.tl.persistence(adata, loops=True)),
        ("dask.array", "dask", lambda _, directory: stp.io.read_data(directory, dask=True)),
        (ONTOLOGY_MODULE, "ontology", lambda *_: stp.ontology.resolve_terms("NK")),
        (ONTOLOGY_MODULE, "ontology", lambda adata, _: stp.tl.propagate(adata, "cell_type", parents="ontology")),
    ],
)
def test_optional_feature_missing_extra_raises_with_install_command(
    monkeypatch, tmp_path, module_name, extra, call_feature
):
    adata = stp.datasets.lineage(200)
    monkeypatch.setitem(sys.modules, module_name, None)
    with pytest.raises(ImportError, match=rf"pip install .*\[{extra}\]"):
        call_feature(adata, tmp_path)
