"""Compartments that change size. What a species keeps as they do is its amount, so that is stored."""

import sys
from dataclasses import replace

from sweep.expressions import ONE, ZERO, Expr, constant, names_in, substitute, symbol
from sweep.model.equations import Event, Model, amount_variable, resolve
from sweep.model.rate_of import rate_of


def store_amounts(model: Model) -> Model:
    """Store the amount of each species that is a concentration in a changing compartment."""
    volumes = _volumes_to_store_by(model)
    initial, rules, rate_rules = dict(model.initial), dict(model.rules), dict(model.rate_rules)
    for name, volume in volumes.items():
        amount = amount_variable(name)
        initial[amount] = symbol(name) * volume
        rules[name] = symbol(amount) / volume
        if name in rate_rules:
            rate_rules[amount] = rate_rules.pop(name) * volume + symbol(name) * rate_of(volume)

    def stored(name: str) -> str:
        return amount_variable(name) if name in volumes else name

    reactions = tuple(
        replace(reaction, stoichiometry={stored(name): made for name, made in reaction.stoichiometry.items()})
        for reaction in model.reactions
    )
    events = []
    for event in model.events:
        if event.delay is not None and event.values_from_trigger_time and volumes.keys() & event.assignments:
            courier, event = _split_at_execution(event)
            initial.update(dict.fromkeys(courier.assignments, ZERO))
            events.append(courier)
        # The volume is that from before the event, even if the event sets it too.
        amounts = {stored(name): value * volumes.get(name, ONE) for name, value in event.assignments.items()}
        events.append(replace(event, assignments=amounts))
    return replace(
        model, initial=initial, rules=rules, rate_rules=rate_rules, reactions=reactions, events=tuple(events)
    )


def _volumes_to_store_by(model: Model) -> dict[str, Expr]:
    assigned = {name for event in model.events for name in event.assignments}
    changing = {*model.rules, *model.rate_rules, *model.algebraic_rules, *assigned} & {*model.compartments}
    if not changing:
        return {}
    resolved = resolve(model.rules)
    jumping = {name for name in changing if assigned & {*names_in(substitute([symbol(name)], resolved))}}
    return {
        name: symbol(species.compartment)
        for name, species in model.species.items()
        if not species.is_amount and name not in model.rules and name not in model.algebraic_rules
        # A rate rule gives the concentration itself, except across an event.
        if species.compartment in (jumping if name in model.rate_rules else changing)
    }


def _split_at_execution(event: Event) -> tuple[Event, Event]:
    """One event that carries the values through the delay, and one that then assigns them at once.

    A concentration is computed when the event triggers, but fills the volume of the moment that it executes.
    """
    due = f"due({event.name})"
    carried = {name: f"carried({event.name}, {name})" for name in event.assignments}
    values = {carried[name]: value for name, value in event.assignments.items()}
    assignments = {name: symbol(variable) for name, variable in carried.items()}
    first_in_line = constant(sys.float_info.max)
    return (
        replace(event, assignments={**values, due: ONE}),
        Event(event.name, symbol(due) > 0, {**assignments, due: ZERO}, priority=first_in_line),
    )
