"""A first small job on a cluster, which turns a wrong set-up into one message."""

from collections.abc import Sequence
from functools import partial

from minespark.errors import MinesparkError
from minespark.runtime.blocks import Each
from minespark.runtime.places import Place
from minespark.runtime.stages import Run
from minespark.runtime.task import Task
from minespark.version import VERSION

SHARED = "storage that every executor reaches, under the same name and with credentials"


def check_executors(run: Run, inputs: Sequence[Place], folders: Sequence[Place]) -> None:
    """Check that executors run this version, can read the inputs, and share the folders with us."""
    marks = [folder.unique() for folder in folders]
    for mark in marks:
        mark.parent.make_folder()
        mark.write(b"")
    try:
        run.step(partial(_probe, VERSION, inputs, marks), Each([()] * run.cores)).notes("probe")
    finally:
        for mark in marks:
            mark.remove()
    run.begin()  # the executors have now registered


def _probe(version: str, inputs: Sequence[Place], marks: Sequence[Place], *_: Task) -> None:
    if version != VERSION:
        raise MinesparkError(f"The driver has minespark {version}, but an executor has {VERSION}.")
    for place in [*inputs, *marks]:
        shown = place.parent if place in marks else place
        try:
            place.open().close()
            if place in marks:
                (reply := shown.unique()).write(b"")
                reply.remove()
        except OSError as error:
            raise MinesparkError(
                f"An executor cannot use {shown}. It must be on {SHARED}. ({error})"
            ) from None
