"""Which states can multiply, as cells, viruses and autocatalysts do. However small, they must stay exact."""

from collections.abc import Collection, Iterator, Mapping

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


def self_amplifying_states(rates: Mapping[Expr, Expr], positive: Collection[Expr]) -> tuple[Expr, ...]:
    """Those on a cycle of states that make one another, in which one does so without being used up."""
    moving, known = dependents(rates.values(), rates), dict.fromkeys(positive, Sign.PLUS)
    terms = {state: list(_terms(rate, moving)) for state, rate in rates.items()}
    makes: dict[Expr, set[Expr]] = {state: set() for state in rates}
    catalyses = []
    for product in rates:
        for term, is_added in terms[product]:
            if (Sign.PLUS if is_added else Sign.MINUS) not in signs_of([term], known)[term]:
                continue
            for source in (node for node in walk([term]) if node in rates):
                if signs_of([term], known, vanishing=source)[term] is Sign.ZERO:
                    makes[source].add(product)
                    if (term, not is_added) not in terms[source]:
                        catalyses.append((source, product))
    reach = {state: _reachable(state, makes) for state in rates}
    on_cycles = {source for source, product in catalyses if source in reach[product]}
    return tuple(
        state
        for state in rates
        if any(state in reach[source] and source in reach[state] for source in on_cycles)
    )


def _reachable(start: Expr, successors: Mapping[Expr, set[Expr]]) -> set[Expr]:
    found, frontier = {start}, {start}
    while frontier:
        frontier = set().union(*(successors[state] for state in frontier)) - found
        found |= frontier
    return found
