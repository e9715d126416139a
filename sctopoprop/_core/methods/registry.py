"""The available methods. To add one, write its module and list its `MethodSpec` here."""

from sctopoprop._core.methods import pagerank, stdd
from sctopoprop._core.methods.auto import spec as auto
from sctopoprop._core.methods.protocol import MethodSpec
from sctopoprop._utils.validation import check_choice

METHODS: dict[str, MethodSpec] = {spec.name: spec for spec in (auto.SPEC, pagerank.SPEC, stdd.SPEC)}
DEFAULT_METHOD = auto.SPEC.name


def get_method(name: str) -> MethodSpec:
    check_choice("method", name, METHODS)
    return METHODS[name]
