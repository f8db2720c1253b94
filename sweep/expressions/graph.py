"""Expression nodes. Equal expressions are one object, so shared subexpressions cost nothing."""

from __future__ import annotations

import math
import threading
from typing import Any, TypeAlias
from weakref import WeakValueDictionary

import numpy as np

from sweep.expressions.operations import LOGICAL, OPERATIONS

Operand: TypeAlias = "Expr | float"

LARGEST_EXPANDED_POWER = 32


class Expr:
    """A real-valued expression. Truth is 1 or 0, and any number but 0 counts as true.

    `==` is identity, so that nodes can be keys; `functions.equal` builds the comparison.
    """

    __slots__ = ("__weakref__", "args", "data", "op")
    __array_ufunc__ = None  # NumPy scalars defer to the reflected operators

    def __init__(self, op: str, args: tuple[Expr, ...] = (), data: Any = None) -> None:
        self.op = op
        self.args = args
        self.data = data  # a constant's value or a symbol's name

    @property
    def is_constant(self) -> bool:
        return self.op == "constant"

    def __repr__(self) -> str:
        if self.args:
            return f"{self.op}({', '.join(map(repr, self.args))})"
        return self.op if self.data is None else str(self.data)

    def __bool__(self) -> bool:
        raise TypeError("an expression has no truth value until it is evaluated; use select")

    def __add__(self, other: Operand) -> Expr:
        return apply("add", self, other)

    def __radd__(self, other: float) -> Expr:
        return apply("add", other, self)

    def __sub__(self, other: Operand) -> Expr:
        return apply("sub", self, other)

    def __rsub__(self, other: float) -> Expr:
        return apply("sub", other, self)

    def __mul__(self, other: Operand) -> Expr:
        return apply("mul", self, other)

    def __rmul__(self, other: float) -> Expr:
        return apply("mul", other, self)

    def __truediv__(self, other: Operand) -> Expr:
        return apply("div", self, other)

    def __rtruediv__(self, other: float) -> Expr:
        return apply("div", other, self)

    def __pow__(self, other: Operand) -> Expr:
        return apply("pow", self, other)

    def __rpow__(self, other: float) -> Expr:
        return apply("pow", other, self)

    def __neg__(self) -> Expr:
        return apply("neg", self)

    def __abs__(self) -> Expr:
        return apply("abs", self)

    def __lt__(self, other: Operand) -> Expr:
        return apply("lt", self, other)

    def __le__(self, other: Operand) -> Expr:
        return apply("le", self, other)

    def __gt__(self, other: Operand) -> Expr:
        return apply("lt", other, self)

    def __ge__(self, other: Operand) -> Expr:
        return apply("le", other, self)

    def __and__(self, other: Operand) -> Expr:
        return apply("and", self, other)

    def __or__(self, other: Operand) -> Expr:
        return apply("or", self, other)

    def __invert__(self) -> Expr:
        return apply("not", self)


_nodes: WeakValueDictionary[tuple[Any, ...], Expr] = WeakValueDictionary()
_nodes_lock = threading.Lock()


def _intern(op: str, args: tuple[Expr, ...] = (), data: Any = None) -> Expr:
    with _nodes_lock:
        return _nodes.setdefault((op, data, *map(id, args)), Expr(op, args, data))


def constant(value: float) -> Expr:
    # NaN is unequal to itself, so only one NaN object can serve as a key; adding 0 turns -0 into 0.
    return _intern("constant", data=math.nan if math.isnan(value) else float(value) + 0.0)


def symbol(name: str) -> Expr:
    return _intern("symbol", data=name)


def as_expr(operand: Operand) -> Expr:
    return operand if isinstance(operand, Expr) else constant(operand)


ZERO = constant(0)
ONE = constant(1)
MINUS_ONE = constant(-1)
TIME = _intern("time")  # not a symbol, so that a model may have a species called "time"


def select(condition: Operand, if_true: Operand, if_false: Operand) -> Expr:
    return apply("select", condition, if_true, if_false)


def without_sign(node: Expr) -> Expr:
    """What a negation negates, or else the node itself."""
    return node.args[0] if node.op == "neg" else node


def apply(op: str, *operands: Operand) -> Expr:
    """The node for an operation, folded and simplified.

    Operands are never reordered: rounding must not depend on what else the process has built.
    """
    args = tuple(map(as_expr, operands))
    if op in OPERATIONS and all(arg.is_constant for arg in args):
        with np.errstate(all="ignore"):
            return constant(float(OPERATIONS[op](*(np.float64(arg.data) for arg in args))))
    simpler = _SIMPLIFIERS[op](*args) if op in _SIMPLIFIERS else None
    return _intern(op, args) if simpler is None else simpler


def _add(a: Expr, b: Expr) -> Expr | None:
    if a is ZERO or b is ZERO:
        return b if a is ZERO else a
    if b.op == "neg":
        return a - b.args[0]
    return b - a.args[0] if a.op == "neg" else None


def _sub(a: Expr, b: Expr) -> Expr | None:
    if a is b:
        return ZERO
    if a is ZERO or b is ZERO:
        return -b if a is ZERO else a
    return a + b.args[0] if b.op == "neg" else None


def _mul(a: Expr, b: Expr) -> Expr | None:
    for factor, other in ((a, b), (b, a)):
        if factor is ZERO:
            return ZERO
        if factor is ONE:
            return other
        if factor is MINUS_ONE:
            return -other
    if a.op == "neg":
        return -(a.args[0] * b)
    return -(a * b.args[0]) if b.op == "neg" else None


def _div(a: Expr, b: Expr) -> Expr | None:
    if b is ONE or a is ZERO:
        return a
    return -(a.args[0] / b) if a.op == "neg" else None


def _fma(a: Expr, b: Expr, c: Expr) -> Expr | None:
    is_exact = c is ZERO or any(factor in (ZERO, ONE, MINUS_ONE) for factor in (a, b))
    return a * b + c if is_exact else None


def _pow(base: Expr, exponent: Expr) -> Expr | None:
    if not exponent.is_constant:
        return None
    power = exponent.data
    if power == 0.5:
        return apply("sqrt", base)
    if not power.is_integer() or abs(power) > LARGEST_EXPANDED_POWER:
        return None
    if power <= 0:
        return ONE if power == 0 else 1 / base**-power
    root = base ** (power // 2)
    return root * root * base if power % 2 else root * root


def _truth(x: Expr) -> Expr:
    return x if x.op in LOGICAL else ~~x


def _and(a: Expr, b: Expr) -> Expr | None:
    for known, other in ((a, b), (b, a)):
        if known.is_constant:
            return ZERO if known is ZERO else _truth(other)
    return None


def _or(a: Expr, b: Expr) -> Expr | None:
    for known, other in ((a, b), (b, a)):
        if known.is_constant:
            return _truth(other) if known is ZERO else ONE
    return None


def _select(condition: Expr, if_true: Expr, if_false: Expr) -> Expr | None:
    if condition.is_constant or if_true is if_false:
        return if_false if condition is ZERO else if_true
    return None


_SIMPLIFIERS: dict[str, Any] = {
    "add": _add,
    "sub": _sub,
    "mul": _mul,
    "div": _div,
    "fma": _fma,
    "pow": _pow,
    "and": _and,
    "or": _or,
    "select": _select,
    "neg": lambda x: x.args[0] if x.op == "neg" else None,
    "not": lambda x: x.args[0] if x.op == "not" and x.args[0].op in LOGICAL else None,
}
