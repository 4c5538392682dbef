"""Expressions over channels. They are parsed and translated to polars node by node; nothing in them is ever run."""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any, Literal

import polars as pl

from ..model import units
from ..model.arithmetic import divided, finite
from ..model.errors import attempt, nearest

Sort = Literal["a number", "text", "a condition"]
_MAX_LENGTH = 1000

_ARITHMETIC: dict[type, Callable[[pl.Expr, pl.Expr], pl.Expr]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: divided,
    ast.Mod: lambda a, b: a - b * divided(a, b).floor(),
    ast.Pow: operator.pow,
}
# Each with its sign, by which the rules of `files filter` know it.
COMPARISONS: dict[type, tuple[str, Callable[[pl.Expr, pl.Expr], pl.Expr]]] = {
    ast.Lt: ("<", operator.lt),
    ast.LtE: ("<=", operator.le),
    ast.Gt: (">", operator.gt),
    ast.GtE: (">=", operator.ge),
    ast.Eq: ("==", operator.eq),
    ast.NotEq: ("!=", operator.ne),
}
_METHODS = "abs sqrt exp log log10 floor ceil sin cos tan degrees radians"
_FUNCTIONS: dict[str, tuple[int, Callable[..., pl.Expr]]] = {
    **{name: (1, getattr(pl.Expr, name)) for name in _METHODS.split()},
    **{f"a{name}": (1, getattr(pl.Expr, f"arc{name}")) for name in ("sin", "cos", "tan")},
    "atan2": (2, pl.arctan2),
    "min": (2, lambda a, b: pl.when(a <= b).then(a).when(a > b).then(b)),
    "max": (2, lambda a, b: pl.when(a >= b).then(a).when(a < b).then(b)),
    "coalesce": (2, pl.coalesce),
}
_KEEP_UNIT = {"abs", "floor", "ceil", "min", "max", "coalesce"}


@dataclass(frozen=True)
class Term:
    """A part of an expression. Its `unit` is known only as long as nothing has scaled it."""

    column: pl.Expr
    sort: Sort = "a number"
    unit: str | None = None


class Expression:
    """Python's spelling of arithmetic, comparisons, `and`, `or`, `not` and `a if condition else b`."""

    def __init__(self, text: str) -> None:
        self._quoted: dict[str, str] = {}
        if len(text) > _MAX_LENGTH:
            raise ValueError(f"this expression has over {_MAX_LENGTH} characters. Derive a part of it as a channel.")
        try:
            self._tree = ast.parse(" ".join(re.sub(r"`([^`]+)`", self._quote, text).split()), mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise ValueError(
                f"`{text}` is no expression. Write it like `(a - b) * 2.5` or `a <= b and b < 50`."
            ) from None
        nodes = list(ast.walk(self._tree))
        called = {id(node.func) for node in nodes if isinstance(node, ast.Call)}
        named = (node.id for node in nodes if isinstance(node, ast.Name) and id(node) not in called)
        self.names = sorted({self._quoted.get(name, name) for name in named})
        # Whether it can have a value where one of its channels has none.
        self.tolerates_gaps = any(
            isinstance(node, ast.IfExp) or (isinstance(node, ast.Name) and node.id == "coalesce") for node in nodes
        )

    def _quote(self, match: re.Match[str]) -> str:
        self._quoted[stand_in := f"_{len(self._quoted)}"] = match[1]
        return stand_in

    def translate(self, known: Mapping[str, Term], sort: Sort) -> Term:
        """The expression over these names. It is empty wherever a value that it needs is missing."""
        if unknown := [name for name in self.names if name not in known]:
            raise ValueError(f"there is no channel `{unknown[0]}`. {nearest(unknown[0], known)}")
        if not self.names:
            raise ValueError("this expression names no channel. Use at least one.")
        quoted = {stand_in: known[name] for stand_in, name in self._quoted.items() if name in known}
        try:
            return _as(sort, self._tree, {**known, **quoted})
        except (RecursionError, OverflowError):
            raise ValueError("this expression is too deep, or has too large a number. Simplify it.") from None


def _as(sort: Sort, node: ast.expr, known: Mapping[str, Term]) -> Term:
    term = _term(node, known)
    if term.sort != sort:
        raise ValueError(f"`{ast.unparse(node)}` is {term.sort}, where {sort} is needed.")
    return term


def _term(node: ast.expr, known: Mapping[str, Term]) -> Term:
    match node:
        case ast.Name(id=name):
            return known[name]
        case ast.Constant(value=str(text)):
            return Term(pl.lit(text), "text")
        case ast.Constant(value=int(number) | float(number)) if not isinstance(number, bool):
            return Term(pl.lit(float(number), pl.Float64))
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
            term = _as("a number", operand, known)
            return Term(-term.column, unit=term.unit) if isinstance(sign, ast.USub) else term
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return Term(~_as("a condition", operand, known).column, "a condition")
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _ARITHMETIC:
            a, b = _as("a number", left, known), _as("a number", right, known)
            column = _ARITHMETIC[type(op)](a.column, b.column)
            if isinstance(op, ast.Add | ast.Sub):
                return Term(column, unit=_shared_unit(node, a, b))
            return Term(column if isinstance(op, ast.Mult) else finite(column))
        case ast.BoolOp(op=op, values=values):
            join: Any = operator.and_ if isinstance(op, ast.And) else operator.or_
            return Term(reduce(join, (_as("a condition", value, known).column for value in values)), "a condition")
        case ast.Compare(ops=ops) if all(type(op) in COMPARISONS for op in ops):
            return _comparison(node, known)
        case ast.IfExp(test=test, body=body, orelse=orelse):
            holds, a = _as("a condition", test, known).column, _term(body, known)
            b = _as(a.sort, orelse, known)
            return Term(pl.when(holds).then(a.column).when(~holds).then(b.column), a.sort, _shared_unit(node, a, b))
        case ast.Call(func=ast.Name(id=name), keywords=[]):
            return _call(node, name, known)
    raise ValueError(
        f"`{ast.unparse(node)}` can't stand in an expression. Use + - * / % **, comparisons, and, or, not, if, "
        "and functions such as abs. Put `backticks` around a channel's name that has a dot or a hyphen."
    )


def _comparison(node: ast.Compare, known: Mapping[str, Term]) -> Term:
    first = _term(node.left, known)
    terms = [first, *(_as(first.sort, other, known) for other in node.comparators)]
    _shared_unit(node, *terms)
    each = (COMPARISONS[type(op)][1](a.column, b.column) for op, (a, b) in zip(node.ops, pairwise(terms), strict=True))
    return Term(reduce(operator.and_, each), "a condition")


def _call(node: ast.Call, name: str, known: Mapping[str, Term]) -> Term:
    if name not in _FUNCTIONS:
        raise ValueError(f"there is no function `{name}`. {nearest(name, _FUNCTIONS)}")
    n_arguments, function = _FUNCTIONS[name]
    if len(node.args) != n_arguments:
        raise ValueError(f"`{name}` takes {'one number' if n_arguments == 1 else 'two numbers'}.")
    terms = [_as("a number", argument, known) for argument in node.args]
    unit = _shared_unit(node, *terms) if name in _KEEP_UNIT else None
    return Term(finite(function(*(term.column for term in terms))), unit=unit)


def _shared_unit(node: ast.expr, *terms: Term) -> str | None:
    stated = [term.unit for term in terms if term.unit and not units.is_label(term.unit)]
    for one, other in pairwise(stated):
        if attempt(units.conversion, one, other) != (1.0, 0.0):
            raise ValueError(
                f"`{ast.unparse(node)}` mixes {one} with {other}. "
                "Give both channels one unit, or convert one by multiplying it."
            )
    return stated[0] if stated else None
