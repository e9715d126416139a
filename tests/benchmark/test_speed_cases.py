"""The cases run in this process, because the benchmark's subprocesses suppress deprecation warnings."""

import pytest

import sctopoprop as stp
from sctopoprop.benchmark._result_cases import ARGUMENT_BUILDERS
from sctopoprop.benchmark._speed_cases import SPEED_CASES
from sctopoprop.benchmark._workloads import TemplateCells, Workload


@pytest.fixture(scope="module")
def create_workload(tmp_path_factory):
    templates = TemplateCells.from_file(None, "")
    directory = tmp_path_factory.mktemp("workloads")
    return lambda case: Workload.get_or_create(templates, case.input_kind, n_cells=300, seed=0, directory=directory)


@pytest.mark.filterwarnings("ignore::sctopoprop.DataWarning")
def test_speed_cases_call_every_tool(create_workload):
    called_tools = set()
    for name, case in SPEED_CASES.items():
        if not name.startswith("command") and name not in {*ARGUMENT_BUILDERS, "AnnotationSession"}:
            timed_call = case.prepare(create_workload(case))
            timed_call()
            called_tools.add(timed_call.func.__qualname__.partition(".")[0])
    assert called_tools == set(stp.tl.__all__) - {"Explanation", "Model"}


def test_result_cases_cover_every_function():
    modules = {"get": stp.get, "pl": stp.pl, "io": stp.io, "ontology": stp.ontology}
    names = {f"{prefix}.{name}" for prefix, module in modules.items() for name in module.__all__}
    assert set(ARGUMENT_BUILDERS) == names | {"datasets.lineage"}


@pytest.mark.filterwarnings("ignore::sctopoprop.DataWarning")
@pytest.mark.parametrize("name", [*ARGUMENT_BUILDERS, "AnnotationSession"])
def test_result_case_calls_its_function(create_workload, name):
    timed_call = SPEED_CASES[name].prepare(create_workload(SPEED_CASES[name]))
    timed_call()
    assert name.rpartition(".")[2] in repr(timed_call)


@pytest.mark.filterwarnings("ignore:`n_top_genes`:UserWarning")  # the template data have fewer genes
def test_label_spreading_competitor_from_counts_annotates_cells(create_workload):
    case = SPEED_CASES["propagate-counts"]
    workload = create_workload(case)
    timed_call = case.competitor.prepare(workload)
    timed_call()
    obs = workload.adata.obs
    assert (obs["stp"] == obs["truth"].astype(str)).mean() > 0.6
