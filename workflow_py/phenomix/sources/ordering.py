"""From numbered events in order of patient to the sorted events table, a block of patients at a time."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from phenomix.records.database import in_batches
from phenomix.records.events import KIND

ROWS, BYTES = 1 << 17, 1 << 26  # Written at a time. `defines` may be long.
# A patient's position, the number of a word or of a kind of event, the time, and a count.
NUMBERED = pa.schema({"patient": pa.int32(), "kind": pa.int32(), "time": pa.timestamp("us"), "n": pa.int32()})


def whole_patients(*streams: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Merge streams that are each in order of patient into blocks, each with all the rows of its patients."""
    reached: dict[Iterator[pa.RecordBatch], float] = {filter(len, stream): -1 for stream in streams}
    held: list[pa.RecordBatch] = []
    while reached:
        behind = min(reached, key=reached.__getitem__)
        if (batch := next(behind, None)) is None:
            del reached[behind]
        else:
            held.append(batch)
            reached[behind] = batch["patient"][-1].as_py()
        first_unfinished = min(reached.values(), default=math.inf)
        cuts = [np.count_nonzero(batch["patient"].to_numpy() < first_unfinished) for batch in held]
        if any(cuts):
            yield pa.Table.from_batches(batch[:cut] for batch, cut in zip(held, cuts, strict=True))
            held = [batch[cut:] for batch, cut in zip(held, cuts, strict=True) if cut < len(batch)]


def sorted_and_summed(block: pa.Table) -> pa.Table:
    """One row for each patient, kind and time, in that order. No time comes last."""
    patient, kind = block["patient"].to_numpy(), block["kind"].to_numpy()
    time_rank, times = pd.factorize(block["time"].to_numpy(), sort=True, size_hint=1)
    parts = patient - patient.min(), kind, np.where(time_rank < 0, len(times), time_rank)
    keys = np.ravel_multi_index(parts, [part.max() + 1 for part in parts])
    order = np.argsort(keys)
    firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    sums = np.add.reduceat(block["n"].to_numpy()[order], firsts)
    return block.drop_columns("n").take(order[firsts]).append_column("n", pa.array(sums, pa.int32()))


def with_kinds(rows: pa.RecordBatch, kinds: np.ndarray) -> pa.RecordBatch:
    return pa.record_batch([rows["patient"], kinds, rows["time"], rows["n"]], schema=NUMBERED)


def ranked(kinds: pd.DataFrame) -> tuple[pa.Table, np.ndarray]:
    """The distinct rows of KIND in order, and the position there of each row."""
    kinds = kinds.reindex(columns=KIND).astype(object).fillna("")
    ranks = kinds.groupby(KIND).ngroup().to_numpy(np.int32)
    distinct = kinds.iloc[np.unique(ranks, return_index=True)[1]]
    return pa.table({name: pa.array([cell or None for cell in distinct[name]], pa.string()) for name in KIND}), ranks


def spelled_out(
    streams: Sequence[Iterable[pa.RecordBatch]], patients: pd.Index, kinds: pa.Table, schema: pa.Schema
) -> Iterator[pa.Table]:
    """Chunks of the events table, sorted and summed, from NUMBERED streams that are each in order of patient."""
    ids, longest = pa.array(patients, pa.string()), max(map(len, kinds["defines"].drop_null().to_pylist()), default=1)
    blocks = map(sorted_and_summed, whole_patients(*streams))
    for rows in in_batches(blocks, min(ROWS, 1 + BYTES // longest)):
        columns = {name: kinds[name].take(rows["kind"]) for name in KIND if name in schema.names}
        columns |= {"patient_id": ids.take(rows["patient"]), "count": rows["n"], "time": rows["time"]}
        yield pa.table(columns).select(schema.names).cast(schema)
