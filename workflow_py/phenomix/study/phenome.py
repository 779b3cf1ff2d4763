"""The parts of a phenome, each scored by its own job, as one table."""

from pathlib import Path

import pyarrow as pa
from pyarrow.parquet import ParquetWriter

from phenomix.io.output import atomic
from phenomix.io.scratch import scratch_folder
from phenomix.records.database import connect, parquet, stream

SCHEMA = pa.schema([("patient_id", pa.string()), ("condition", pa.string()), ("probability", pa.float64())])
MEGABYTES = 1500  # A larger sort spills to disk.


def join_parts(parts: list[Path], output: Path) -> None:
    """Sorted by patient and condition, so the file is the same however the phenome was split."""
    union = " UNION ALL ".join(f"SELECT {', '.join(SCHEMA.names)} FROM {parquet(part)}" for part in parts)
    with (
        atomic(output) as draft,
        scratch_folder(output.parent) as scratch,
        connect(scratch, 1, MEGABYTES) as db,
        ParquetWriter(draft, SCHEMA, compression="zstd") as writer,
    ):
        for batch in stream(db, f"{union} ORDER BY patient_id, condition"):
            writer.write_batch(batch.cast(SCHEMA))
