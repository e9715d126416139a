"""The PyTorch path, on its CPU device and on any accelerator that is present."""

import re
from collections import Counter
from functools import partial
from importlib.resources import files

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import yaml

import sctopoprop as stp
from sctopoprop._backend import torch_backend
from sctopoprop._backend.context import create_context
from sctopoprop._backend.torch_backend import TorchBackend

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
TorchDispatchMode = pytest.importorskip("torch.utils._python_dispatch").TorchDispatchMode

DEVICES = ["cpu", *([torch.accelerator.current_accelerator().type] if torch.accelerator.is_available() else [])]
N_CELLS = 10_500  # enough for the approximate search


def make_overlapping_types(n_cells):
    rng = np.random.default_rng(0)
    codes = np.arange(n_cells) % 6
    embedding = (rng.normal(size=(6, 12))[codes] + rng.normal(size=(n_cells, 12))).astype(np.float32)
    labels = pd.Categorical(np.where(np.arange(n_cells) < 30, codes.astype(str), None))
    obs = pd.DataFrame({"labels": labels}, np.arange(n_cells).astype(str))
    return ad.AnnData(obs=obs, obsm={"X_pca": embedding - embedding.mean(axis=0)})


def propagate_labels(n_cells=N_CELLS, **options):
    adata = make_overlapping_types(n_cells)
    stp.tl.propagate(adata, "labels", **options)
    return adata


@pytest.fixture
def transfers(monkeypatch):
    """Provide the direction and the number of values of each transfer."""
    records = []
    for name in ("to_device", "to_host"):

        def record_transfer(backend, array, name=name, transfer=getattr(TorchBackend, name)):
            records.append((name, int(np.prod(array.shape))))
            return transfer(backend, array)

        monkeypatch.setattr(TorchBackend, name, record_transfer)
    return records


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("method", ["auto", "pagerank", "stdd"])
def test_propagate_on_device_gives_labels_of_cpu(device, method):
    expected = propagate_labels(method=method)
    actual = propagate_labels(method=method, device=device)
    assert (actual.obs["stp_best"] == expected.obs["stp_best"]).mean() > 0.995
    assert (actual.obsp["stp_distances"].indices == expected.obsp["stp_distances"].indices).mean() > 0.99


def test_propagate_number_of_transfers_is_independent_of_cells_and_lists(transfers):
    counts = []
    for n_cells in (N_CELLS, 3 * N_CELLS):
        transfers.clear()
        propagate_labels(n_cells, device="cpu")
        counts.append(Counter(name for name, _ in transfers))
    assert counts[0] == counts[1]


def test_propagate_again_transfers_no_embedding_or_graph(transfers):
    adata = propagate_labels(device="cpu")
    transfers.clear()
    stp.tl.propagate(adata, adata.obs["labels"][:24], device="cpu")
    large_transfers = [transfer for transfer in transfers if transfer[1] > 3 * N_CELLS]
    assert large_transfers == [("to_host", 6 * N_CELLS)]


def test_pagerank_number_of_transfers_is_independent_of_iterations(transfers):
    counts = []
    for alpha in (0.2, 0.9):
        transfers.clear()
        propagate_labels(600, method="pagerank", alpha=alpha, device="cpu")
        counts.append(len(transfers))
    assert counts[0] == counts[1]


def test_context_sets_full_precision_and_restores_that_of_user(request):
    for settings, precision in [(torch.backends.cuda.matmul, "tf32"), (torch.backends.mkldnn.matmul, "bf16")]:
        request.addfinalizer(partial(setattr, settings, "fp32_precision", settings.fp32_precision))
        settings.fp32_precision = precision
    with torch.autocast("cpu"), create_context(device="cpu"):
        assert torch.backends.cuda.matmul.fp32_precision == torch.backends.mkldnn.matmul.fp32_precision == "ieee"
        assert (torch.ones(2, 2) @ torch.ones(2, 2)).dtype == torch.float32
    assert torch.backends.cuda.matmul.fp32_precision == "tf32"
    assert torch.backends.mkldnn.matmul.fp32_precision == "bf16"


@pytest.mark.parametrize("method", ["auto", "pagerank", "stdd"])
def test_propagate_uses_only_dtypes_and_operators_of_mps(monkeypatch, method):
    """PyTorch lists the devices for which each operator has a kernel."""
    operator_names = set()

    class OperatorRecorder(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            operator_names.add(function.name().removeprefix("aten::"))
            tensors = [argument for argument in args if isinstance(argument, torch.Tensor)]
            assert all(tensor.dtype != torch.float64 and tensor.layout == torch.strided for tensor in tensors)
            return function(*args, **(kwargs or {}))

    monkeypatch.setattr(torch_backend, "FLOAT32_DEVICE_TYPES", ("cpu",))
    with OperatorRecorder():
        propagate_labels(method=method, device="cpu", n_jobs=1)
    text = files("torchgen").joinpath("packaged/ATen/native/native_functions.yaml").read_text()
    entries = {entry["func"].partition("(")[0]: entry for entry in yaml.load(text, yaml.CSafeLoader)}

    def has_mps_kernel(name):
        entry = entries[name]
        devices = " ".join(entry.get("dispatch", {}))
        if "structured_delegate" in entry and "MPS" not in devices.split():
            return has_mps_kernel(entry["structured_delegate"])
        return not devices or bool({"MPS", "Composite"} & set(re.findall(r"Composite|\w+", devices)))

    assert "bmm" in operator_names
    assert [name for name in operator_names & entries.keys() if not has_mps_kernel(name)] == []
