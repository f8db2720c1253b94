"""Which states can multiply, as cells, viruses and autocatalysts do. However small, they must stay exact."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from sweep.engine.system.signs import Sign, signs_of
from sweep.expressions import Expr, walk
from sweep.expressions.traversal import dependents


def _terms(rate: Expr, moving: Collection[Expr]) -> Iterator[tuple[Expr, bool]]:
    """The terms of a sum, without constant factors around inner sums, and whether each is added."""
    stack = [(rate, True)]
    while stack:
        node, is_added = stack.pop()
        moves = [arg for arg in node.args if arg in moving]
        if node.op in ("add", "sub"):
            stack += [(node.args[0], is_added), (node.args[1], is_added == (node.op == "add"))]
        elif node.op == "neg":
            stack.append((node.args[0], not is_added))
        elif len(moves) == 1 and (
            (node.op == "div" and moves[0] is node.args[0])
            or (node.op == "mul" and moves[0].op in ("add", "sub"))
        ):
            stack.append((moves[0], is_added))
        elif node.op == "select":
            stack += [(branch, is_added) for branch in node.args[1:]]
        else:
            yield node, is_added


class Link(NamedTuple):
    """A term that makes the product, and that stops if the source is absent."""

    source: Expr
    product: Expr
    is_catalytic: bool  # the source is not used up
    partners: list[Expr]  # the other states that it needs


def _links(rates: Mapping[Expr, Expr], positive: Collection[Expr]) -> Iterator[Link]:
    moving, known = dependents(rates.values(), rates), dict.fromkeys(positive, Sign.PLUS)
    terms = {state: list(_terms(rate, moving)) for state, rate in rates.items()}
    for product in rates:
        for term, is_added in terms[product]:
            if (Sign.PLUS if is_added else Sign.MINUS) in signs_of([term], known)[term]:
                states = (node for node in walk([term]) if node in rates)
                needs = [state for state in states if not signs_of([term], known, vanishing=state)[term]]
                for source in needs:
                    is_used_up = (term, not is_added) in terms[source]
                    yield Link(source, product, not is_used_up, [s for s in needs if s is not source])


def _cycle_numbers(states: Collection[Expr], links: Iterable[Link]) -> dict[Expr, int]:
    """Equal for states that can each be reached from the other."""
    number = {state: i for i, state in enumerate(states)}
    reach = np.eye(len(states), dtype=bool)
    for link in links:
        reach[number[link.source], number[link.product]] = True
    for via in range(len(states)):
        reach[reach[:, via]] |= reach[via]
    return {state: int((reach[i] & reach[:, i]).argmax()) for state, i in number.items()}


def self_amplifying_states(rates: Mapping[Expr, Expr], positive: Collection[Expr]) -> tuple[Expr, ...]:
    """Those on a cycle of states that make one another, in which one does so without being used up."""
    links = list(_links(rates, positive))
    cycle = _cycle_numbers(rates, links)
    # Binding between two members of a cycle is of second order, and amplifies nothing while they are small.
    links = [
        link
        for link in links
        if link.is_catalytic or all(cycle[partner] != cycle[link.source] for partner in link.partners)
    ]
    cycle = _cycle_numbers(rates, links)
    growing = {
        cycle[link.source]
        for link in links
        if link.is_catalytic and cycle[link.source] == cycle[link.product]
    }
    return tuple(state for state in rates if cycle[state] in growing)
