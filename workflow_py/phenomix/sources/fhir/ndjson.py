"""Files of one JSON object a line, as blocks of text that know each line's place."""

import codecs
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from phenomix.io.errors import InputError
from phenomix.io.readers import open_bytes, reading, require_utf8

BLOCK_BYTES = 1 << 25  # Large enough that planning a block's query is a small part of running it.
LONGEST_LINE = 1 << 27  # A scanned document of about 100 MB, in base64.


def blocks(files: Sequence[Path]) -> Iterator[pa.Table]:
    """`file` (its position), `line` (from 1) and `json`, for each line that is not blank. Small files share a block."""
    pending: list[pa.Table] = []
    size = 0
    for number, path in enumerate(files):
        for lines in _lines(path):
            pending.append(lines.append_column("file", pa.repeat(pa.scalar(number, pa.int32()), len(lines))))
            size += lines.nbytes
            if 2 * size > BLOCK_BYTES:
                yield pa.concat_tables(pending)
                pending, size = [], 0
    if size:
        yield pa.concat_tables(pending)


def _lines(path: Path) -> Iterator[pa.Table]:
    with reading(path.name), open_bytes(path) as stream:
        done, rest = 0, stream.read(len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8)
        while (more := stream.read(BLOCK_BYTES)) or rest:
            data = rest + (more or b"\n")
            ends = np.append(0, np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")) + 1)
            rest = data[ends[-1] :]
            if len(rest) > LONGEST_LINE:
                problem = f"it is over {LONGEST_LINE >> 20} MB long. Write one resource a line"
                raise InputError(f"{path.name}, line {done + len(ends)}: {problem}.")
            text = pa.LargeStringArray.from_buffers(len(ends) - 1, pa.py_buffer(ends), pa.py_buffer(data))
            numbers = np.arange(done + 1, done + len(ends))
            lines, done = pa.table({"line": numbers, "json": text}), done + len(text)
            require_utf8(path.name, numbers, lines)
            blank = pc.ascii_is_space(text)
            yield lines.filter(pc.invert(blank)) if blank.true_count else lines
