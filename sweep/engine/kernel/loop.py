"""The one stepping loop. A lane takes a run, alternates between stops and steps, and takes the next run."""

from collections.abc import Callable, Iterator
from functools import reduce
from math import inf

from sweep.engine.codegen.code import Code
from sweep.engine.codegen.memory import Array
from sweep.engine.kernel.algebraic import solve_algebraic_rules
from sweep.engine.kernel.constants import Constants
from sweep.engine.kernel.control import Control
from sweep.engine.kernel.crossings import Crossings
from sweep.engine.kernel.events import Events
from sweep.engine.kernel.features import Tracker
from sweep.engine.kernel.inputs import Input
from sweep.engine.kernel.lane import Lane, is_due
from sweep.engine.kernel.linear import Factors
from sweep.engine.kernel.outputs import Outputs
from sweep.engine.kernel.rosenbrock import Rosenbrock, Stages
from sweep.engine.kernel.sensitivities import Sensitivities
from sweep.engine.kernel.steady import is_at_rest
from sweep.engine.kernel.switches import Switches
from sweep.engine.outcome import Status
from sweep.engine.system.flatten import System
from sweep.engine.system.signs import LOWEST
from sweep.expressions import TIME, ZERO, Expr, select, walk
from sweep.expressions.functions import all_of, equal, floor, fma, minimum

STRETCH = 1.05  # a step may grow this much to reach a stop, rather than leave a sliver
END_OF_TIME = 1e60


class Loop:
    def __init__(self, code: Code, system: System, factorise: type[Factors], queue_capacity: int) -> None:
        self.code, self.system, self.factorise = code, system, factorise
        self.lane = lane = Lane(code, system)
        self.switches = Switches(lane)
        self.constants = Constants(lane)
        self.stepper = Rosenbrock(lane, self.constants, factorise)
        self.sensitivities = Sensitivities(self.stepper)
        self.control = Control(self.stepper)
        self.crossings = Crossings(self.stepper)
        self.events = Events(lane, self.switches, queue_capacity)
        self.inputs = [Input(lane, *pair) for pair in zip(system.ports, lane.port_plans, strict=True)]
        self.outputs = Outputs(self.sensitivities)
        self.trackers = {
            formula: Tracker(self.stepper, formula, [stat for of, stat in system.features if of is formula])
            for formula, _ in system.features
        }
        self.has_run, self.is_stopped, self.is_at_rest, self.next_stop = lane.memory.array(4)
        self.carried_size = sum(array.size for array in lane.carried)

    def write(self) -> None:
        code, lane = self.code, self.lane
        lane.buffers.settings.read(0, lane.settings_array)
        self.control.prepare()
        code.assign([self.has_run, self.is_stopped, lane.status, lane.run], [1, 1, Status.OK, -1])
        with code.repeat_while(self.has_run):
            with code.repeat_while(self.is_stopped):
                with code.when(~lane.is_running):
                    self._replace_run()
                with code.when(lane.is_running):
                    self._stop()
            with code.when(self.has_run):
                self._step()

    def _replace_run(self) -> None:
        code, lane = self.code, self.lane
        with code.when(lane.run >= 0):
            self._finish()
        lane.buffers.counter.take_a_number(lane.run)
        code.assign([self.has_run, self.is_stopped], [lane.run < lane.settings.runs] * 2)
        with code.when(self.has_run):
            self._begin()

    def _begin(self) -> None:
        code, lane, buffers = self.code, self.lane, self.lane.buffers
        plan_number = floor(lane.run / lane.settings.rows)
        code.set(lane.row, lane.run - plan_number * lane.settings.rows)
        buffers.plans.read(plan_number * lane.plan_array.size, lane.plan_array)
        buffers.arguments.read(lane.row * lane.arguments.size, lane.arguments)
        lane.seed_tangents()
        with code.when(lane.plan.resume_from < 0):
            code.assign([lane.status, LOWEST], [Status.NOT_COMPUTED, -inf])
            lane.assign(self.system.initial, self.system.initial.values())
            self.events.reset()
            self.control.reset()
        if self.system.equilibrates:
            with code.when(lane.plan.resume_from >= 0):
                self._carry(lane.plan.resume_from, buffers.carried.read)
                code.set(lane.status, select(equal(lane.status, Status.OK), Status.NOT_COMPUTED, lane.status))
                self.events.rewind()
        lane.assign([TIME], [0])
        code.assign([lane.steps, self.is_at_rest], [0, 0])
        for part in (self.switches, *self.inputs, self.outputs, self.control, *self.trackers.values()):
            part.begin()

    def _finish(self) -> None:
        lane = self.lane
        features = [self.trackers[formula].result(stat) for formula, stat in self.system.features]
        summary = lane.memory.array(2 + len(features), scratch=True)
        self.code.assign(summary, [lane.status, lane.steps, *features])
        lane.buffers.summaries.write(lane.run * summary.size, summary)
        if self.system.equilibrates:
            with self.code.when(lane.plan.save_to >= 0):
                self._carry(lane.plan.save_to, lane.buffers.carried.write)

    def _carry(self, first_row: Expr, copy: Callable[[Expr, Array], None]) -> None:
        position = (first_row + self.lane.row) * self.carried_size
        for array in self.lane.carried:
            copy(position, array)
            position += array.size

    def _stop(self) -> None:
        """Deal with all that happens at this instant. If switches follow the clock, come twice."""
        code, lane = self.code, self.lane
        self._settle()
        code.set(LOWEST, select(all_of(premise >= 0 for premise in self.system.premises), 0, -inf))
        self.outputs.record_at_stop(self.is_at_rest)
        for tracker in self.trackers.values():
            tracker.see_stop()
        lane.end(Status.OK, where=is_due(lane.plan.end) | self.is_at_rest)
        comes_again = ~self.switches.is_just_after if self.switches.timed else ZERO
        code.set(self.is_stopped, comes_again | ~lane.is_running)
        self.switches.pass_instant()
        with code.when(~self.is_stopped):
            edges = [each.next.time for each in self.inputs]
            stops = [*edges, *(queue.due for queue in self.events.queues), *self.switches.next_changes()]
            code.set(
                self.next_stop, reduce(lambda soonest, stop: minimum(stop, soonest), stops, lane.plan.end)
            )
            self.constants.refresh()
            self.control.restart()

    def _settle(self) -> None:
        code, lane = self.code, self.lane
        self.switches.follow_crossings()
        for each in self.inputs:
            each.apply_due_edges()
        self.events.arrive()
        is_unsettled = lane.memory.variable()
        code.set(is_unsettled, 1)
        with code.repeat_while(is_unsettled & lane.is_running):
            self.switches.update()
            if self.system.algebraic:
                solve_algebraic_rules(lane, self.factorise)
                self.switches.update()
            self.events.notice_triggers()
            self.switches.forget_crossings()
            code.set(is_unsettled, self.events.execute_one())
        lane.follow(ZERO)
        if self.system.algebraic and lane.column_count:
            solve_algebraic_rules(lane, self.factorise)

    def _step(self) -> None:
        code, lane, stepper, control = self.code, self.lane, self.stepper, self.control
        lands = code.keep(fma(STRETCH, control.h, TIME) >= self.next_stop)
        stepper.attempt(select(lands, self.next_stop - TIME, control.h), self.sensitivities.note_stage)
        self._judge()
        with code.when(control.is_accepted):
            self._advance(lands)
        control.adapt()
        code.set(lane.steps, lane.steps + 1)
        awaits_rest = ~(self.outputs.next_time < inf) & equal(lane.plan.end, inf)
        is_spent = (lane.steps > lane.settings.max_steps) | (awaits_rest & (TIME > END_OF_TIME))
        lane.end(select(awaits_rest, Status.NO_STEADY_STATE, Status.TOO_MANY_STEPS), where=is_spent)
        code.set(self.is_stopped, self.is_stopped | ~lane.is_running)

    def _judge(self) -> None:
        trackers = [tracker for tracker in self.trackers.values() if tracker.looks_within_steps]
        read = set(walk([*self.system.observables, *(tracker.formula for tracker in trackers)]))
        # A step that is cut short at a crossing needs every state's dense output.
        wanted = [i for i, state in enumerate(self.lane.states) if state in read or self.crossings.switches]
        self.stepper.stages.finish_curve(wanted)
        self.control.judge_states()
        for part in (self.crossings, *trackers):
            part.judge(self.control)
        self.sensitivities.attempt(wanted, self.control.judge_tangents)

    def _advance(self, lands: Expr) -> None:
        code, lane, stepper, reach = self.code, self.lane, self.stepper, self.crossings.reach
        self.crossings.locate()
        until = code.keep(select(lands & (reach >= 1), self.next_stop, fma(reach, stepper.h, TIME)))
        self.outputs.record_within_step(until)
        for tracker in self.trackers.values():
            if tracker.looks_within_steps:
                tracker.see_step(reach)
        if self.system.seeks_steady_state:
            has_barely_moved = code.keep(self.control.has_barely_moved)
        if self.crossings.switches:
            with code.when(reach < 1):
                for stages in self._all_stages():
                    code.assign(
                        stages.end,
                        (select(reach < 1, *both) for both in zip(stages.at(reach), stages.end, strict=True)),
                    )
        for _ in lane.columns():
            for i in code.each(len(lane.states)):
                code.set(self.sensitivities.stages.start[i], self.sensitivities.stages.end[i])
        code.assign(lane.states, map(lane.bounded, lane.states, stepper.stages.end))
        code.assign([TIME, self.is_stopped], [until, lands | self.crossings.is_found])
        self.control.note_peaks()
        if self.system.seeks_steady_state:
            is_free = equal(self.next_stop, inf) & ~(self.outputs.next_time < inf) & ~self.is_stopped
            with code.when(is_free & has_barely_moved):
                code.set(self.is_at_rest, is_at_rest(stepper, self.control.scales))
                code.set(self.is_stopped, self.is_at_rest)

    def _all_stages(self) -> Iterator[Stages]:
        for _ in self.lane.columns():
            yield self.sensitivities.stages
        yield self.stepper.stages
