"""Plays one history, and judges each of its builds."""

from collections import Counter
from dataclasses import dataclass, field
from random import Random

from tests.histories import oracle, steps
from tests.histories.state import State

BUILDS = 5


@dataclass
class Outcome:
    counts: Counter = field(default_factory=Counter)
    log: list = field(default_factory=list)
    fault: str | None = None
    """`leaks` or `false alarms`. A history ends at its first fault."""

    def __str__(self):
        return "\n".join(self.log)


def history(seed):
    """A list of (step, seed). Each step has its own seed, so that a history can do without any of them."""
    dice = Random(seed)
    chosen = [steps.start, "build all"]
    for _ in range(BUILDS - 1):
        chosen += dice.choices(list(steps.STEPS), list(steps.STEPS.values()), k=dice.randint(1, 4))
        chosen += ["fresh checkout"] * (dice.random() < 0.3) + ["build"]
    return [(step, dice.getrandbits(32)) for step in chosen]


def play(stage, moves):
    state, outcome, shown, changed = State(), Outcome(Counter(histories=1)), {}, set()
    stage.reset()
    for step, seed in moves:
        dice = Random(seed)
        outcome.counts["steps"] += 1
        if step == "fresh checkout":
            stage.fresh_checkout()
            outcome.log.append(step)
        elif step in ("build", "build all"):
            _build(stage, state, _arguments(state, dice, changed) if step == "build" else [], outcome)
            changed = set()
            if outcome.fault:
                outcome.counts[outcome.fault] += 1
                break
        else:
            outcome.log.append(step(state, dice) or "start")
            steps.repair(state)
            now = {name: f"{model.kind}: {model.query.sql(str)}" for name, model in state.models.items()}
            edited = [name for name in now if now[name] != shown.get(name)]
            outcome.log += [f"    {name}, {now[name]}" for name in edited]
            shown, changed = now, changed | set(edited)
    return outcome


def shrink(stage, moves):
    """The outcome of a shorter history with the same kind of fault."""
    outcome = play(stage, moves)
    moves = moves[: outcome.counts["steps"]]
    for at in reversed(range(1, len(moves) - 1)):
        shorter = moves[:at] + moves[at + 1 :]
        if (attempt := play(stage, shorter)).fault == outcome.fault:
            moves, outcome = shorter, attempt
    return outcome


def _arguments(state, dice, changed):
    """People mostly build what they have just changed."""
    name = dice.choice([*sorted(state.models), *sorted(changed & state.models.keys()) * 4])
    selection = dice.choice([None, None, name, name, f"{name}+", f"+{name}"])
    return ["-s", selection] * bool(selection) + ["--full-refresh"] * (dice.random() < 0.2)


def _build(stage, state, arguments, outcome):
    stage.load_sources(state)
    stage.write_project(state)
    before = _read(stage, state)
    run = stage.dbt("build", *arguments)
    assert run.result is not None, f"{outcome}\n{run.output}"
    statuses, full_refresh = run.statuses, "--full-refresh" in arguments

    built = [name for name in state.models if statuses.get(name) == "success"]
    ephemeral = {name: model.query for name, model in state.models.items() if model.kind == "ephemeral"}
    replaced = set()
    for name in set(built) - set(ephemeral):
        model = state.models[name]
        if not model.keeps_rows or name in state.views or (full_refresh and model.kind != "snapshot"):
            replaced.add(name)
        state.views.pop(name, None)
        if model.kind == "view":
            state.views[name] = model.query.inlined(ephemeral)
    after = _read(stage, state)

    refused = [name for name in state.models if statuses.get(f"grounded_{name}") in ("fail", "error")]
    failed = [name for name in state.models if statuses.get(name) == "error" and name not in refused]
    reasons = {name: oracle.reason_to_refuse(state, name, full_refresh) for name in refused}
    stopped = any(reason != oracle.INVALID_SQL for reason in reasons.values())
    outcome.counts.update(f"models refused because {reason}" for reason in reasons.values() if reason)
    outcome.counts.update(
        {"builds": 1, "refusals": stopped, "builds that fail anyway": not (run.success or stopped)}
    )
    outcome.log.append(f"dbt build {' '.join(arguments)}: built {built}, refused {reasons}, failed {failed}")
    outcome.log += [f"    {name}: {' '.join(run.message(name).split())[:200]}" for name in failed]

    if leaks := oracle.leaks(state, before, after, replaced):
        outcome.fault = "leaks"
        outcome.log += [f"LEAK: {table}.{column} holds {marker}" for table, column, marker in leaks]
    elif unfounded := [name for name, reason in reasons.items() if reason is None]:
        outcome.fault = "false alarms"
        outcome.log += [f"FALSE ALARM: {name}\n{run.message(f'grounded_{name}')}" for name in unfounded]
    state.doubtful |= oracle.labelled_on_the_way(state)


def _read(stage, state):
    """Bring the state up to date with the warehouse, and return the markers' counts."""
    columns, counts = stage.read()
    state.tables = {
        name: {column: {marker for held, marker in counts[name] if held == column} for column in names}
        for name, names in columns.items()
        if name != "grounded_record"
    }
    state.views = {name: query for name, query in state.views.items() if name in counts}
    return counts
