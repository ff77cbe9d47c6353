"""The log, the bids and the budgets."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from minespark.runtime.columns import Column, Columns, OpenSplit
from minespark.runtime.formats.reader import Split
from minespark.runtime.inputs import Inputs
from minespark.runtime.job import Job
from minespark.runtime.loading import read_checked
from minespark.runtime.options import require
from minespark.runtime.ordering import ordered
from minespark.runtime.stored import Stored
from minespark.runtime.values import id_values, weight_values
from minespark.selection.matching.options import AllocateOptions
from minespark.sketches.values import time_values

MOST_TASKS = 16  # in task_bytes, of bids or budgets


class Tables(NamedTuple):
    log: Stored  # in order, with its input `row`
    bids: Stored
    budgets: Stored


def _columns(inputs: Inputs, options: AllocateOptions, *names: str) -> Columns:
    """These, with `market` and `bid` only if a file has them. Then every file must."""
    columns = {}
    for name in (*names, "market"):
        chosen, optional = getattr(options, f"{name}_column"), name in ("bid", "market")
        values = {"bid": weight_values, "budget": weight_values, "time": time_values}.get(
            name, id_values
        )
        required = name != "market" and bool(chosen or not optional)
        leading = not chosen and name != "market"
        columns[name] = Column(
            str(chosen or name),
            f"--{name}-column",
            required=required,
            leading=leading,
            values=values,
        )
    found: dict[str, Column] = {}
    for file in inputs.files:
        if (split := OpenSplit(Split(file, 0, file.size), options, columns)).names is not None:
            split.resolve()
            found |= {
                key: replace(c, required=True) for key, c in columns.items() if split.has(key)
            }
            if "bid" in columns.keys() - found.keys() and split.unused:
                cause = f"is one of {', '.join(split.unused)} the bid? Name it with --bid-column."
                raise split.reader.error(cause)
    return {key: found.get(key, c) for key, c in columns.items() if c.required or key in found}


def read_tables(job: Job, parts: list[Inputs]) -> Tables:
    """Cost: a pass over each, and a shuffle of the log if it must be sorted."""
    run, options, (log, bids, budgets) = job.run, job.options, parts
    require(log.has_order or options.time_column, "A DataFrame has no order. Pass time_column.")
    # A plain text file has a query on each line, spaces and all.
    bare = not (options.delimiter or re.search(r"\.[ct]sv\b", log.files[0].name.lower()))
    of_log = replace(options, delimiter="\t") if bare else options
    columns = [
        _columns(log, of_log, "query", *["time"] * bool(options.time_column)),
        _columns(bids, options, "advertiser", "query", "bid"),
        _columns(budgets, options, "advertiser", "budget"),
    ]
    marked = ["market" in each for each in columns]
    require(
        marked[0] or not (any(marked) or options.market_column), "The log has no market column."
    )
    rows = read_checked(job, "queries", log, columns[0], None, of_log).numbered("row")
    if options.time_column:
        ties = (
            ["row"]
            if log.has_order
            else [name for name in ("query", "market") if name in columns[0]] + ["row"]
        )
        order, unsorted = [(name, "ascending") for name in ("time", *ties)], rows
        (rows,), _ = job.checkpoints.reach(
            "sorted", lambda: ([ordered(run, "queries", unsorted, order)], {})
        )
    return Tables(
        run.even(rows),
        read_checked(job, "bids", bids, columns[1], MOST_TASKS),
        read_checked(job, "budgets", budgets, columns[2], MOST_TASKS),
    )


def in_markets(rows: pa.Table, markets: pa.Array | None, most_bytes: int) -> pa.Table:
    """A table without a market column holds for every market."""
    if markets is None or "market" in rows.column_names:
        return rows
    require(
        rows.nbytes * len(markets) <= most_bytes,
        f"{len(rows):,} rows for each of {len(markets):,} markets are too many. See --task-bytes.",
    )
    copies = rows.take(np.tile(np.arange(len(rows)), len(markets)))
    return copies.append_column("market", markets.take(np.arange(len(markets)).repeat(len(rows))))
