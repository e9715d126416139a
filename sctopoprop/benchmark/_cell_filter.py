"""The `where` expression of a cross-study task. It is parsed, and never evaluated as code."""

import ast

import numpy as np
import pandas as pd

from sctopoprop._anndata.elements import read_column
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.typing import BoolMask


def compute_filter_mask(obs: pd.DataFrame, expression: str) -> BoolMask:
    """Return the mask of the rows that satisfy comparisons of a column with literals, joined by `and`."""
    try:
        root = ast.parse(expression.strip(), mode="eval").body
    except SyntaxError as error:
        raise InputError(f"Cannot parse `where` {expression!r}: {error.msg}.") from error
    is_conjunction = isinstance(root, ast.BoolOp) and isinstance(root.op, ast.And)
    comparisons = root.values if is_conjunction else [root]  # type: ignore[attr-defined]
    return np.all([_compute_comparison_mask(obs, comparison) for comparison in comparisons], axis=0)


def _compute_comparison_mask(obs: pd.DataFrame, comparison: ast.expr) -> BoolMask:
    match comparison:
        case ast.Compare(ast.Name(column), [ast.Eq() | ast.NotEq() as operator], [operand]):
            operands = [operand]
        case ast.Compare(ast.Name(column), [ast.In() | ast.NotIn() as operator], [ast.List(operands)]):
            pass
        case _:
            raise _create_syntax_error(comparison)
    try:
        values = [ast.literal_eval(operand) for operand in operands]
    except (ValueError, TypeError) as error:
        raise _create_syntax_error(comparison) from error
    column_values = read_column(obs, column)
    for value in values:
        # A misspelled value after `!=` would put the query's cells into the reference.
        if not column_values.isin([value]).any():
            raise InputError(f"`where` has the value {value!r}, which is not in obs[{column!r}].")
    is_member = column_values.isin(values).to_numpy()
    return is_member if isinstance(operator, ast.Eq | ast.In) else ~is_member


def _create_syntax_error(comparison: ast.expr) -> InputError:
    return InputError(
        "`where` must compare an obs column with a value (==, !=) or with a list of values (in, not in), "
        f"got {ast.unparse(comparison)!r}."
    )
