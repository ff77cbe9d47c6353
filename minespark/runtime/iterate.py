"""Rounds over state that stays on the executors."""

from collections.abc import Callable

from minespark.runtime.blocks import Blocks, Notes
from minespark.runtime.stages import Run, Step
from minespark.runtime.stored import Stored

SAVE_EVERY = 4

State = Blocks | Stored


def iterate(
    run: Run,
    name: str,
    state: State,
    advance: Callable[..., Step],
    done: Callable[[Notes], bool],
    memory: int = 1,
    earlier: list[State] | None = None,
) -> tuple[State, int]:
    """Make new states by `advance` until `done` accepts one's notes. Count the rounds too.

    `advance` gets the last `memory` states, oldest first. They never move: it sends each partition
    what it needs, and returns a step over the same partitions. Whatever a round made is freed when
    it ends. Every fourth run of `memory` states goes to the work folder, which cuts their lineage.
    The states before the last are freed at the end, unless they are wanted in `earlier`.
    """
    states, rounds = [state], 0
    spent: list[State] = []  # Spark may still need the stored ones, to rebuild lost blocks
    while not done(states[-1].notes):
        with run.scope() as spared:
            step = advance(*states)
            saves = rounds // memory % SAVE_EVERY == SAVE_EVERY - 1
            states.append(step.save(name) if saves else step.keep(name))
            spared.append(states[-1])
        rounds += 1
        if len(states) > memory:
            spent.append(states.pop(0))
            run.free(spent[-1])
        if all(isinstance(recent, Stored) for recent in states):
            _discard(spent)
    if earlier is not None:
        earlier += states[:-1]
        return states[-1], rounds
    if isinstance(states[-1], Stored):
        _discard(spent + states[:-1])
    for older in states[:-1]:
        run.free(older)
    return states[-1], rounds


def _discard(states: list[State]) -> None:
    while states:
        if isinstance(state := states.pop(), Stored):
            state.remove()
