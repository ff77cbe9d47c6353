"""Replaying a log under each policy, with the offline optimum beside it.

A replay is sequential, so tasks are pairs of a run and a group of markets. The log is first turned
into 32-bit query numbers, in a file for each group, which every run of the group reads in order.
"""

import math
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minespark.runtime.arrays import array, bundle, table, unbundle
from minespark.runtime.blocks import Each, added
from minespark.runtime.checkpoints import Reached
from minespark.runtime.dictionaries import ById, in_order
from minespark.runtime.keys import encode, find, order_by_code
from minespark.runtime.options import require
from minespark.runtime.places import Place
from minespark.runtime.routing import ByColumn
from minespark.runtime.stored import Chunk, Everywhere, Stored, read_chunk, write_chunk
from minespark.runtime.task import Task
from minespark.selection.matching.auction import Auction, Replay, keys_in_markets, market_keys
from minespark.selection.matching.offline import MOST_SOLVED, best_revenues
from minespark.selection.matching.reading import MOST_TASKS, in_markets, read_tables
from minespark.similarity.items import ItemsJob
from minespark.vectors.job import Record

GROUP_QUERIES, MOST_GROUPS = 4_000_000, 256


class _Group(NamedTuple):
    auction: Chunk
    budgets: Chunk  # `advertiser`, and perhaps `market`
    log: list[Chunk]

    def open(self) -> tuple[Auction, pa.Table, Iterator[pa.Table]]:
        tables = (read_chunk(c.place, c.rows) for c in (self.auction, self.budgets, *self.log))
        return Auction(**unbundle(next(tables))), next(tables), tables


def allocate(job: ItemsJob) -> Record:
    """It resumes from a checkpoint for each input, and "numbered".

    Cost: a pass over each input, and one over 4 bytes a query for each run. A task holds the bids.
    """
    run, options = job.run, job.options
    log, bids, budgets = read_tables(job, job.parts)
    require(bids.rows and budgets.rows, "There are no bids, or no budgets.")

    def number() -> Reached:
        wanted = math.ceil(max(bids.rows / MOST_SOLVED * 2, log.rows / GROUP_QUERIES))
        markets: list[Any] = []
        if "market" in log.schema.names:
            markets = [
                run.step(_markets, log.select("market")).exchange("list markets", ById("market", 1))
            ]
        given = (
            run.work,
            min(max(1, wanted), MOST_GROUPS),
            MOST_TASKS * run.task_bytes,
            job.parts[2].has_order,
        )
        keys = run.step(partial(_group, *given), bids.split(1), budgets.split(1), *markets).save(
            "sort bids"
        )
        (note,) = keys.notes
        work = partial(_number, run.work, len(note["auctions"]), options.assignments)
        notes = run.step(work, log, Everywhere(keys, log.partitions)).notes("number queries")
        logs = [Stored.of(chunks) for chunks in zip(*(n.pop("chunks") for n in notes), strict=True)]
        return [Stored.of(note["auctions"]), Stored.of(note["budgets"]), *logs], added(notes)

    (auctions, names, *logs), facts = job.checkpoints.reach("numbered", number)
    require(
        facts["wanted"] or not log.rows, "Nobody bids on any query. Are the columns the right ones?"
    )
    groups = [
        _Group(auction, own, rows.chunks)
        for auction, own, rows in zip(auctions.chunks, names.chunks, logs, strict=True)
    ]
    runs = [(group, at, *each) for at, group in enumerate(groups) for each in options.runs]
    tasks = Each([[each] for each in runs])
    spending = run.step(partial(_spend, options.ties), tasks).exchange(
        "replay", ByColumn("group", len(groups))
    )
    tables = {"spend": job.write(run.step(_by_advertiser, spending), "write spend")[0]}
    tables["revenue"], notes = job.write(
        run.step(_revenue, spending, Each([[g] for g in groups])), "solve offline"
    )
    if options.assignments:
        tables["assignments"], _ = job.write(
            run.step(partial(_assign, options.ties), tasks), "write assignments"
        )

    totals = added(notes)
    revenues = {
        name: [totals[each] for each in options.runs if each[0] == name] for name in options.policy
    }
    metrics = {
        "optimum": totals["optimum"],
        "optimum_is_exact": not totals["bounded"],
        "revenue": {name: float(np.mean(values)) for name, values in revenues.items()},
    }
    job.counts |= {
        "rows": log.rows,
        "without_bids": log.rows - facts["wanted"],
        "bids": bids.rows,
        "markets": totals["markets"],
    }
    return job.finish(tables, metrics, {"panel": "allocate", "runs": revenues})


def _markets(_: Task, log: pa.Table) -> pa.Table:
    return table(market=pc.unique(log["market"]))


def _group(
    folder: Place,
    count: int,
    most_bytes: int,
    has_order: bool,
    task: Task,
    bids: pa.Table,
    budgets: pa.Table,
    *seen: pa.Table,
) -> pa.Table:
    """Store each group's auction. Return each query's `key`, `group` and `number`."""
    markets = in_order(seen[0]["market"])[1] if seen else None
    if "bid" not in bids.column_names:
        bids = bids.append_column("bid", [np.ones(len(bids))])
    if not has_order:  # which decides ties
        budgets = budgets.sort_by("advertiser")
    bids, budgets = (in_markets(rows, markets, most_bytes) for rows in (bids, budgets))
    distinct = np.unique(np.append(market_keys(bids), market_keys(budgets)))
    count, parts = max(1, min(count, len(distinct))), []
    of_bids, of_budgets = (find(distinct, market_keys(rows)) % count for rows in (bids, budgets))
    task.notes.update(auctions=[], budgets=[])
    for group in range(count):
        own = budgets.filter(of_budgets == group)
        auction = Auction.of(bids.filter(of_bids == group), own)
        task.notes["auctions"].append(write_chunk(folder, bundle(auction._asdict())))
        task.notes["budgets"].append(write_chunk(folder, own))
        numbers = np.arange(len(auction.queries), dtype=np.int32)
        parts.append(table(key=auction.queries, group=np.full(len(numbers), group), number=numbers))
    return pa.concat_tables(parts)


def _number(
    folder: Place, groups: int, rows_too: bool, task: Task, log: pa.Table, keys: pa.Table
) -> None:
    at = find(array(keys, "key"), keys_in_markets(log, "query"))
    wanted = np.flatnonzero(at >= 0)
    order, offsets = order_by_code(array(keys, "group")[at[wanted]], groups)
    rows = table(number=array(keys, "number")[at[wanted[order]]])
    rows = rows.append_column("row", log["row"].take(wanted[order])) if rows_too else rows
    chunks = [write_chunk(folder, rows[a:b]) for a, b in pairwise(offsets)]
    task.notes.update(chunks=chunks, wanted=len(wanted))
    task.records_out += len(wanted)


def _labelled(rows: pa.Table, policy: str, seed: int | None, **columns: Any) -> pa.Table:
    labels = {
        "policy": pa.repeat(policy, len(rows)),
        "seed": pa.repeat(pa.scalar(seed, pa.int64()), len(rows)),
    }
    named = {name: rows[name] for name in ("market", "advertiser") if name in rows.column_names}
    return pa.table(labels | named | columns)


def _spend(ties: str, task: Task, runs: list[Any]) -> pa.Table:
    ((group, number, policy, seed),) = runs
    auction, budgets, log = group.open()
    replay = Replay(auction, policy, ties, seed or 0)
    for rows in log:
        task.records_in += len(replay.take(array(rows, "number")))
    spent = (auction.budgets - replay.left) / auction.unit[0]
    columns = {"budget": budgets["budget"], "spent": spent, "queries": replay.wins}
    return _labelled(budgets, policy, seed, **columns, group=np.full(len(spent), number))


def _assign(ties: str, _: Task, runs: list[Any]) -> Iterator[pa.Table]:
    ((group, _number, policy, seed),) = runs
    auction, budgets, log = group.open()
    replay = Replay(auction, policy, ties, seed or 0)
    for rows in log:
        places = replay.take(array(rows, "number"))
        won = places[places >= 0]
        columns = {
            "row": rows["row"].filter(places >= 0),
            "price": auction.bids[won] / auction.unit[0],
        }
        yield _labelled(budgets.take(auction.bidders[won]), policy, seed, **columns)


def _by_advertiser(_: Task, spending: pa.Table) -> pa.Table:
    return spending.drop_columns("group")


def _revenue(task: Task, spending: pa.Table, groups: list[_Group]) -> Iterator[pa.Table]:
    """`spending` has each run's advertisers in turn."""
    auction, budgets, log = groups[0].open()
    counts = np.zeros(len(auction.queries), np.int64)
    for rows in log:
        counts += np.bincount(array(rows, "number"), minlength=len(counts))
    markets, firsts = encode(market_keys(budgets))
    optima, exact = best_revenues(auction, counts, markets)
    task.notes.update(optimum=float(optima.sum()), bounded=int((~exact).sum()), markets=len(firsts))
    names = budgets.drop_columns("advertiser").take(firsts)
    for start in range(0, len(spending), len(budgets)):
        own = spending[start : start + len(budgets)]
        policy, seed = (own[name][0].as_py() for name in ("policy", "seed"))
        revenue, matched = (np.bincount(markets, array(own, n)) for n in ("spent", "queries"))
        task.notes[policy, seed] = float(revenue.sum())
        ratio = np.divide(revenue, optima, np.ones(len(optima)), where=optima > 0)
        columns = {"queries": matched.astype(np.int64), "revenue": revenue, "optimum": optima}
        yield _labelled(names, policy, seed, **columns, optimum_is_exact=exact, ratio=ratio)
