"""The rules of docs/contributing.md that no linter checks."""

import ast
import dataclasses
import importlib
import inspect
import pkgutil
import re
from pathlib import Path

import pytest

import sctopoprop as stp
from sctopoprop import benchmark
from sctopoprop._core.methods.registry import METHODS
from sctopoprop._utils.params import Chosen, Published

PACKAGE_DIRECTORY = Path(stp.__file__).parent
REPOSITORY = Path(__file__).parents[1]
MODULES = (stp.tl, stp.get, stp.pl, stp.io, stp.datasets, stp.ontology, stp.app, benchmark)
PUBLIC_FUNCTIONS = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in MODULES
    for name in module.__all__
    if inspect.isfunction(getattr(module, name))
}
PUBLIC_METHODS = {
    f"{owner.__name__}.{name}": method
    for owner in (stp.AnnotationSession, stp.LabelPropagator, stp.Model)
    for name, method in inspect.getmembers(owner, inspect.isroutine)
    if not name.startswith("_")
}


def find_source_lines(is_match, excluded_directory=None):
    """Return the location of each syntax node of the package for which is_match is true."""
    return [
        f"{path.relative_to(PACKAGE_DIRECTORY)}:{node.lineno}"
        for path in PACKAGE_DIRECTORY.rglob("*.py")
        if excluded_directory is None or not path.is_relative_to(PACKAGE_DIRECTORY / excluded_directory)
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if is_match(node)
    ]


def find_parameter_classes():
    for package_name in ("sctopoprop._core", "sctopoprop._domain", "sctopoprop._pipeline"):
        for module_info in pkgutil.walk_packages(importlib.import_module(package_name).__path__, f"{package_name}."):
            for name, member in inspect.getmembers(importlib.import_module(module_info.name), inspect.isclass):
                if name.endswith("Params") and member.__module__ == module_info.name:
                    yield member


@pytest.mark.parametrize("name", PUBLIC_FUNCTIONS | PUBLIC_METHODS)
def test_docstring_public_function_describes_every_parameter(name):
    function = (PUBLIC_FUNCTIONS | PUBLIC_METHODS)[name]
    section = re.search(r"^Parameters\n-+\n(.*?)(?=^\w+\n-{3,}|\Z)", inspect.getdoc(function), re.MULTILINE | re.DOTALL)
    described = re.findall(r"\w+", " ".join(re.findall(r"^(\w.*)\n {4}", section[1], re.MULTILINE))) if section else []
    assert sorted(described) == sorted(set(inspect.signature(function).parameters) - {"self"})


def test_api_page_lists_every_public_function():
    listed_names = set(re.findall(r"\w+", (REPOSITORY / "docs" / "api.md").read_text()))
    assert {function.__name__ for function in PUBLIC_FUNCTIONS.values()} <= listed_names


@pytest.mark.parametrize("parameter_class", list(find_parameter_classes()), ids=lambda member: member.__name__)
def test_parameter_class_fields_state_their_origin(parameter_class):
    assert parameter_class.__dataclass_params__.frozen
    for field in dataclasses.fields(parameter_class):
        origin = getattr(field.type, "__origin__", None)
        assert origin in (Chosen, Published) or dataclasses.is_dataclass(field.type), field.name


def test_source_has_no_packed_assignment():
    def is_packed_assignment(node):
        return (
            isinstance(node, ast.Assign)
            and isinstance(node.targets[0], ast.Tuple)
            and isinstance(node.value, ast.Tuple)
        )

    assert find_source_lines(is_packed_assignment) == []


def test_source_outside_methods_compares_no_method_name():
    def is_method_comparison(node):
        operands = [node.left, *node.comparators] if isinstance(node, ast.Compare) else []
        return any(isinstance(operand, ast.Constant) and operand.value in METHODS for operand in operands)

    assert find_source_lines(is_method_comparison, "_core/methods") == []
