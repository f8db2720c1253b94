"""Rate laws as the chances of single firings. A net rate hides how often each direction fires."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from math import isclose

from sweep.errors import InputError
from sweep.expressions import (
    TIME,
    ZERO,
    Expr,
    evaluate,
    gradients,
    names_in,
    select,
    substitute,
    symbol,
    walk,
)
from sweep.expressions.functions import product, total
from sweep.model.equations import Model, Reaction, resolve


def rules_over(model: Model, variables: Sequence[str]) -> dict[Expr, Expr]:
    """The rules that depend on the variables, written out. The rest stay names, for inputs to override."""
    wanted = set(variables)
    reaching = {
        name.data: model.rules[name.data]
        for name, value in resolve(model.rules).items()
        if not wanted.isdisjoint(names_in([value]))
    }
    return resolve(reaching)


def reacting(model: Model) -> list[str]:
    changed = {name for reaction in model.reactions for name in reaction.stoichiometry}
    return [name for name in model.initial if name in changed]


def one_way_reactions(model: Model) -> list[Reaction]:
    """The model's reactions, with each net rate split in two. The way back is marked `reversible`."""
    if not reacting(model):
        raise InputError(f"{model.name} has no reactions, and intrinsic noise is that of reactions firing.")
    reactions = [reaction for reaction in model.reactions if reaction.stoichiometry]
    rates = substitute([reaction.rate for reaction in reactions], rules_over(model, reacting(model)))
    return [
        direction
        for reaction, rate in zip(reactions, rates, strict=True)
        for direction in _directions(model, replace(reaction, rate=rate))
    ]


def _directions(model: Model, reaction: Reaction) -> list[Reaction]:
    whole = replace(reaction, reversible=False)
    forward, backward = _parts(reaction.rate)
    counts_pairs = _parts(forward)[1] is not ZERO and _subtracts_only_counts(reaction.rate)
    if backward is ZERO or counts_pairs:
        return [whole]
    back = Reaction(reaction.name, backward, {n: -made for n, made in reaction.stoichiometry.items()}, True)
    reactants, products = _consumed(model, reaction), _consumed(model, back)
    needs_reactant = any(_vanishes(model, backward, name) for name in reactants)
    needs_products = all(_vanishes(model, backward, name) for name in products)
    # Models often call a reaction irreversible that is not, and the reverse, so the rate law has a say.
    is_plainly_net = bool(reactants and products) and not needs_reactant
    is_meant_so = reaction.reversible or not _subtracts_only_counts(reaction.rate)
    may_be_net = is_meant_so and (bool(products) or not needs_reactant)
    if needs_products and (is_plainly_net or may_be_net):
        return [replace(whole, rate=forward), back]
    if reaction.reversible and not needs_reactant:
        raise InputError(
            f"The reaction {reaction.name!r} is reversible, but what its rate law subtracts is no rate of the"
            " way back, as it goes on without the products. Write the two directions as two reactions, or"
            " mark this one irreversible (=> in Antimony)."
        )
    return [whole]  # a difference that counts something, as in k X (X - 1) or k (N - X)


def _subtracts_only_counts(rate: Expr) -> bool:
    """Whether all that it subtracts is numbers and multiples of names, as in a free pool N - X - 2 Y."""
    differences = (node for node in walk([rate]) if node.op == "sub")
    terms = (term for node in differences for term, added in _terms(node) if not added)
    return all(not term.args or _is_a_whole_multiple(term) for term in terms)


def _is_a_whole_multiple(term: Expr) -> bool:
    is_whole = [arg.is_constant and arg.data.is_integer() for arg in term.args]
    return term.op == "mul" and any(is_whole) and not any(arg.args for arg in term.args)


def _parts(rate: Expr) -> tuple[Expr, Expr]:
    """What a rate adds and what it subtracts, looking through factors that are common to both."""
    if rate.op in ("mul", "div"):
        left, right = rate.args
        gain, loss = _parts(left)
        if loss is not ZERO:
            return (gain * right, loss * right) if rate.op == "mul" else (gain / right, loss / right)
        gain, loss = _parts(right)
        return (left * gain, left * loss) if rate.op == "mul" and loss is not ZERO else (rate, ZERO)
    if rate.op == "select":
        gains, losses = zip(*map(_parts, rate.args[1:]), strict=True)
        return select(rate.args[0], *gains), select(rate.args[0], *losses)
    terms = list(_terms(rate))
    return total(term for term, added in terms if added), total(term for term, added in terms if not added)


def _terms(rate: Expr) -> Iterator[tuple[Expr, bool]]:
    stack = [(rate, True)]
    while stack:
        node, is_added = stack.pop()
        if node.op in ("add", "sub"):
            stack += [(node.args[1], is_added == (node.op == "add")), (node.args[0], is_added)]
        elif node.op == "neg":
            stack.append((node.args[0], not is_added))
        else:
            yield node, is_added


def _consumed(model: Model, reaction: Reaction) -> dict[str, float]:
    made = evaluate(list(reaction.stoichiometry.values()), _typical(model))
    return {
        name: -float(count) for name, count in zip(reaction.stoichiometry, made, strict=True) if count < 0
    }


@lru_cache(maxsize=1)  # each reaction asks
def _typical(model: Model) -> dict[str, float]:
    """Values at which nothing is 0 or equal to another by chance."""
    return {name: value or 1 + 1 / (place + 3) for place, (name, value) in enumerate(model.nominal.items())}


def _vanishes(model: Model, rate: Expr, species: str) -> bool:
    values = {name: _typical(model)[name] for name in names_in([rate])}
    return species in values and evaluate([rate], values | {species: 0.0})[0] == 0


def among_molecules(model: Model, reaction: Reaction, counts: Mapping[str, Expr]) -> Expr:
    """The rate where molecules are few: n of them make n (n - 1) pairs, and absent ones cannot react."""
    rate, factors = reaction.rate, []
    for name, needed in _consumed(model, reaction).items():
        count = counts[name]
        if needed > 1 and _order(rate, name) == needed:
            factors += [select(count > taken, 1 - taken / count, 0) for taken in range(1, int(needed))]
        elif needed != 1 or not _vanishes(model, rate, name):
            factors.append(count >= -reaction.stoichiometry[name])
    return rate * product(factors)


def _order(rate: Expr, species: str) -> float:
    """The power of the species to which the rate is proportional, or NaN."""
    if species not in names_in([rate]):
        return 0
    if rate.op in ("mul", "div"):
        left, right = (_order(arg, species) for arg in rate.args)
        return left + right if rate.op == "mul" else left - right
    return 1 if rate is symbol(species) else float("nan")


def amount_in_a_unit(model: Model, formula: Expr, constants: Mapping[str, float]) -> float | None:
    """If the formula is a constant times the summed amounts of some species, the amount that makes it 1."""
    species = reacting(model)
    (written_out,) = substitute([formula], resolve(model.rules))
    (slopes,) = gradients([written_out], map(symbol, species))
    parts = [model.volume(species[place]) / slope for place, slope in slopes.items()]
    parts += substitute([written_out], dict.fromkeys(map(symbol, species), ZERO))
    if (
        not slopes
        or not set(names_in(parts)) <= constants.keys() - model.changing
        or TIME in set(walk(parts))
    ):
        return None
    *amounts, offset = map(float, evaluate(parts, constants))
    is_a_count = offset == 0 and amounts[0] > 0 and all(isclose(each, amounts[0]) for each in amounts)
    return amounts[0] if is_a_count else None
