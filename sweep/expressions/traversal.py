"""Walks over the graph. None recurses, since a sum of a thousand terms is a thousand nodes deep."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sweep.expressions.graph import TIME, Expr, Operand, apply, as_expr
from sweep.expressions.operations import OPERATIONS


def walk(roots: Iterable[Expr], known: Container[Expr] = ()) -> Iterator[Expr]:
    """Each node once, operands first, without entering the known ones."""
    seen: set[Expr] = set()
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        node, operands_done = stack.pop()
        if operands_done:
            yield node
        elif node not in seen and node not in known:
            seen.add(node)
            stack.append((node, True))
            stack.extend((arg, False) for arg in reversed(node.args))


def names_in(roots: Iterable[Expr]) -> list[str]:
    """The names of the symbols, in order of first appearance."""
    return [node.data for node in walk(roots) if node.op == "symbol"]


def dependents(roots: Iterable[Expr], leaves: Iterable[Expr]) -> set[Expr]:
    """The leaves, and every node under the roots that depends on one of them."""
    found = set(leaves)
    for node in walk(roots):
        if not found.isdisjoint(node.args):
            found.add(node)
    return found


def rebuild(node: Expr, args: Sequence[Expr]) -> Expr:
    """The same operation on other operands."""
    return node if tuple(args) == node.args else apply(node.op, *args)


def rewrite(roots: Sequence[Expr], rule: Callable[[Expr, list[Expr]], Expr]) -> list[Expr]:
    """Replace each node, from the leaves up, by `rule(node, its rewritten operands)`."""
    new: dict[Expr, Expr] = {}
    for node in walk(roots):
        new[node] = rule(node, [new[arg] for arg in node.args])
    return [new[root] for root in roots]


def substitute(roots: Sequence[Expr], replacements: Mapping[Expr, Operand]) -> list[Expr]:
    """Replace nodes all at once. The replacements themselves are left as they are."""
    new: dict[Expr, Expr] = {}

    def replaced(node: Expr) -> Expr:
        return new[node] if node in new else as_expr(replacements[node])

    for node in walk(roots, known=replacements):
        new[node] = rebuild(node, [replaced(arg) for arg in node.args])
    return [replaced(root) for root in roots]


def evaluate(
    roots: Sequence[Expr], values: Mapping[str, ArrayLike], time: ArrayLike = 0.0
) -> list[NDArray[np.float64]]:
    """Evaluate with NumPy, broadcasting the symbols' values."""
    results: dict[Expr, Any] = {}
    with np.errstate(all="ignore"):
        for node in walk(roots):
            if node.args:
                result = OPERATIONS[node.op](*(results[arg] for arg in node.args))
            elif node.op == "symbol":
                result = values[node.data]
            else:
                result = time if node is TIME else node.data
            results[node] = np.asarray(result, dtype=np.float64)
    return [results[root] for root in roots]
