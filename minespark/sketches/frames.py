"""Sketches of a DataFrame's partitions, and of a stream's windows. Both work on Spark Connect."""

import math
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from functools import partial
from typing import Any, Literal

import pandas as pd
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.types import BinaryType, StructField, StructType, TimestampType

from minespark.errors import MinesparkError
from minespark.runtime.options import JobOptions, require
from minespark.sketches.functions import merged
from minespark.sketches.grouped.groups import key_names
from minespark.sketches.grouped.partials import Partials, sketch_tables
from minespark.sketches.grouped.request import SKETCH, Request, named_requests

TIME = "time.latest"
# A group's key crosses pandas as JSON, which keeps integers exact. These keep times exact.
KEY_FORMAT = {
    "timeZone": "UTC",
    "timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX",
    "timestampNTZFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS",
}

Names = str | Sequence[str]
Span = str | timedelta


def partial_sketches(frame: DataFrame, *, by: Names = (), **named: Request) -> DataFrame:
    """The columns of `by`, and the bytes of each named sketch, for each group in each partition.

    Finish with `.groupBy(by).agg(functions.merge(name))`, which then shuffles only sketches.
    """
    keys = frame.select(*([by] if isinstance(by, str) else by))
    return _partials(frame, _columns(by), _requests(named)).toDF(*keys.columns, *named)


def windowed_sketches(
    stream: DataFrame,
    *,
    time: str,
    window: Span,
    watermark: Span,
    slide: Span | None = None,
    by: Names = (),
    mode: Literal["append", "update"] = "append",
    **named: Request,
) -> DataFrame:
    """Sketch each group in each window of event time, with the sketches as checkpointed state.

    Parameters
    ----------
    time
        The column of event times.
    window, slide
        As for Spark's `window`: a `timedelta`, or text such as "10 minutes".
    watermark
        How long after a window's end it closes. Later rows for it are dropped.
    mode
        The query's output mode. "append" gives each window once, as it closes. "update" gives it
        whenever it has changed.

    Returns the columns of `by`, `window` (`start` and `end`), and the bytes of each named sketch.

    Cost: each batch shuffles a sketch for each group and window in each partition.
    """
    require(stream.isStreaming, "This takes a stream. For a table, use minespark.sketch.")
    require(mode in ("append", "update"), "mode must be one of: append, update.")
    length, step, delay = (_micros(span) for span in (window, slide or window, watermark))
    require(0 < step <= length, "A window must be longer than 0, and no shorter than its slide.")
    keys, requests = stream.select(*_columns(by)).schema, _requests(named)
    moment = sql.col(time).cast("timestamp")
    # No window begins or ends inside a pane, so any time in it stands for all its rows.
    pane = sql.unix_micros(moment) - sql.pmod(sql.unix_micros(moment), math.gcd(length, step))
    parts = _partials(stream.where(moment.isNotNull()), [*_columns(by), pane], requests, moment)
    parts = parts.withColumnRenamed(TIME, "latest").withWatermark("latest", _interval(delay))
    spans = sql.window("latest", _interval(length), _interval(step)).alias("window")
    key = sql.struct(sql.lit(0).alias("_"), *key_names(len(keys)))
    sketches = [sql.col(name).alias(f"sketch_{at}") for at, name in enumerate(requests)]
    parts = parts.select(sql.to_json(key, KEY_FORMAT).alias("key"), spans, *sketches)
    state = ", ".join(f"sketch_{at} binary" for at in range(len(requests)))
    closed = parts.withColumn("end", sql.unix_micros("window.end")).groupBy("key", "end")
    found = closed.applyInPandasWithState(
        partial(_advance, len(requests), mode == "update"),
        f"key string, end bigint, {state}",
        state,
        mode,
        "EventTimeTimeout",
    )
    numbered = [StructField(str(at), field.dataType) for at, field in enumerate(keys)]
    key, end = sql.from_json("key", StructType(numbered), KEY_FORMAT), sql.col("end")
    bounds = (
        sql.timestamp_micros(end - length).alias("start"),
        sql.timestamp_micros(end).alias("end"),
    )
    # Spark fails on a UDF directly after this operator, whose rows lack the usual layout. A filter
    # between them supplies it.
    return found.where(end.isNotNull()).select(
        *(key[str(at)].alias(field.name) for at, field in enumerate(keys)),
        sql.struct(*bounds).alias("window"),
        *(sql.col(f"sketch_{at}").alias(name) for at, name in enumerate(requests)),
    )


def _advance(
    count: int, updates: bool, key: Any, batches: Iterator[pd.DataFrame], state: Any
) -> Iterator[pd.DataFrame]:
    names = [f"sketch_{at}" for at in range(count)]
    sketches = list(state.get) if state.exists else [None] * count
    if not state.hasTimedOut:
        parts = pd.concat(batches)
        sketches = [merged([old, *parts[n]]) for old, n in zip(sketches, names, strict=True)]
    last = (int(key[1]) - 1) // 1000  # the window's last millisecond
    closes = state.hasTimedOut or last < state.getCurrentWatermarkMs()
    if closes:
        state.remove()
    else:
        state.update(tuple(sketches))
        state.setTimeoutTimestamp(max(1, last))
    if not state.hasTimedOut if updates else closes:
        yield pd.DataFrame([[*key, *sketches]], columns=["key", "end", *names])


def _micros(span: Span) -> int:
    try:
        require(isinstance(span, str | timedelta), "A span of time is text or a timedelta.")
        micros: int = pd.Timedelta(span) // pd.Timedelta(microseconds=1)
    except ValueError:
        raise MinesparkError(f"{span!r} is not a span of time, such as '10 minutes'.") from None
    return micros


def _interval(micros: int) -> str:
    return f"{micros // 10**6} seconds {micros % 10**6} microseconds"


def _columns(by: Names) -> list[Column]:
    return [sql.col(name) for name in ([by] if isinstance(by, str) else by)]


def _requests(named: Mapping[str, Any]) -> dict[str, Request]:
    requests = named_requests(named)
    require(len(requests) == len(named), "Each other keyword must ask for a sketch.")
    require(all(r.sketch for r in requests.values()), "Stored sketches need only functions.merge.")
    return requests


def _partials(
    frame: DataFrame, by: list[Column], requests: dict[str, Request], time: Column | None = None
) -> DataFrame:
    """With `time`, the last key is a pane, and each row also has its pane's latest time."""
    names = key_names(len(by))
    keys = [column.alias(name) for column, name in zip(by, names, strict=True)]
    columns = {
        f"{name}.{role}": sql.col(column)
        for name, request in requests.items()
        for role, column in request.columns.items()
    } | ({} if time is None else {TIME: time})
    fields = [*frame.select(*keys).schema, *(StructField(name, BinaryType()) for name in requests)]
    fields += [StructField(TIME, TimestampType())] * (time is not None)
    # Spark would read a dot in a name as a struct's field.
    frame = frame.select(*keys, *(c.alias(f"_{at}") for at, c in enumerate(columns.values())))
    work = partial(_sketch_partition, names, list(columns), requests)
    return frame.mapInArrow(work, StructType(fields))


def _sketch_partition(
    keys: list[str], names: list[str], requests: dict[str, Request], batches: Iterator[Any]
) -> Iterator[pa.RecordBatch]:
    latest: dict[int, Any] = {}

    def checked(batch: pa.RecordBatch) -> pa.Table:
        rows = dict(zip([*keys, *names], batch.columns, strict=True))
        if TIME in rows:
            panes = pa.table(rows).group_by(keys[-1], use_threads=False).aggregate([(TIME, "max")])
            for pane, time in zip(*panes.to_pydict().values(), strict=True):
                latest[pane] = max(time, latest.get(pane, time))
        for name, request in requests.items():
            given = {role: rows[f"{name}.{role}"] for role in request.columns}
            rows |= {f"{name}.{r}": c for r, c in request.sketch.checked(**given).items()}
        return pa.table(rows)

    budget = JobOptions.task_bytes
    partials = {n: Partials(r, 2 * budget // len(requests), False) for n, r in requests.items()}
    for owner, columns in sketch_tables(map(checked, batches), keys, partials, budget):
        sketches = columns.pop(SKETCH).cast(pa.binary())
        columns |= {
            n: sketches if n == owner else pa.nulls(len(sketches), "binary") for n in requests
        }
        if TIME in names:
            times = [latest[pane] for pane in columns[keys[-1]].to_pylist()]
            columns[TIME] = pa.array(times, pa.timestamp("us", "UTC"))
        yield from pa.table(columns).to_batches()
