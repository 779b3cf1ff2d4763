"""A pretrained text encoder, run by ONNX Runtime from a folder on this machine."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from phenomix.io.errors import InputError
from phenomix.io.output import file_sha256
from phenomix.io.progress import progress
from phenomix.text.encoder_download import DIGESTS, MODEL, NAME, default_folder

NONE = "none"
MAX_PIECES = 64  # Word pieces of one text. Few descriptions of a code are longer, and it bounds the work.
BATCH_PIECES = 512  # Larger batches were no faster.
POOLINGS = {  # Of an array of texts by pieces by dimensions, under sentence-transformers' names.
    "cls": lambda states: states[:, 0],
    "last": lambda states: states[:, -1],
    "max": lambda states: states.max(axis=1),
    "mean": lambda states: states.mean(axis=1),
}
MISSING = (
    "There is no text encoder, so a condition's name finds only the words that it spells. "
    "Run `phenomix download` once to get one."
)


def encoder_folder(choice: str | PathLike[str] | None) -> Path | None:
    """The folder that a user's choice means. There is none for "none", nor for no choice before a download."""
    if choice is None:
        return default_folder() if any(default_folder().rglob("*.onnx")) else None
    if str(choice).lower() == NONE:
        return None
    folder = Path(choice).expanduser()
    _files(folder)
    return folder


class Encoder:
    """Texts as unit vectors, which are close where the meanings are."""

    def __init__(self, folder: Path, n_threads: int = 1) -> None:
        self.n_threads = n_threads
        model, tokenizer = _files(folder)
        checksum = file_sha256(model)
        self.name = f"{NAME if checksum == DIGESTS[MODEL] else folder.resolve().name} (SHA-256 {checksum[:12]})"
        try:
            self._session, self._pieces, self._pool = _session(model), _tokenizer(tokenizer), _pooling(folder)
            outputs = [output.name for output in self._session.get_outputs()]
            self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
            self._width = self._run([self._pieces("a trial")] * 2).shape[1]
        except Exception as error:  # Neither library's errors have a narrower base class.
            cause = str(error).partition("\n")[0]
            raise InputError(
                f"The encoder in {folder} is damaged, or is no text encoder. Copy it again, or make a new folder with "
                f"`phenomix download -o FOLDER`. The cause: {cause}"
            ) from error

    def embed(self, texts: Sequence[str], show_progress: bool = False) -> np.ndarray:
        """Texts by dimensions. A text's vector does not depend on the other texts or on the threads."""
        rows = {text: row for row, text in enumerate(dict.fromkeys(texts))}
        pieces = [self._pieces(text) for text in rows]
        batches = _batches([len(ids) for ids in pieces])
        vectors = np.zeros((len(rows), self._width), np.float32)
        pool = ThreadPoolExecutor(self.n_threads)
        try:
            results = pool.map(lambda batch: self._run([pieces[row] for row in batch]), batches)
            for batch in progress("Encoding", batches, unit="batches", show=show_progress):
                vectors[batch] = next(results)
        finally:
            pool.shutdown(cancel_futures=True)  # Or Ctrl-C would wait for the whole vocabulary.
        return unit(vectors)[[rows[text] for text in texts]]

    def _run(self, pieces: list[list[int]]) -> np.ndarray:
        ids = np.array(pieces)
        known = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.indices(ids.shape)[1],
        }
        inputs = {
            wanted.name: known[wanted.name].astype(np.int32 if wanted.type == "tensor(int32)" else np.int64)
            for wanted in self._session.get_inputs()
            if wanted.name in known
        }
        states = self._session.run([self._output], inputs)[0].astype(np.float32)
        return self._pool(states) if states.ndim == 3 else states


def unit(vectors: np.ndarray) -> np.ndarray:
    """Each vector along the last axis at length 1. Zeros stay."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.divide(vectors, lengths, out=np.zeros_like(vectors), where=lengths > 0)


def _batches(lengths: list[int]) -> list[list[int]]:
    """Rows grouped by length, so that nothing is padded. A text with no pieces is in no batch."""
    by_length = defaultdict(list)
    for row, length in enumerate(lengths):
        if length:
            by_length[length].append(row)
    batches = []
    for length, rows in by_length.items():
        size = BATCH_PIECES // length
        batches += [rows[start : start + size] for start in range(0, len(rows), size)]
    return batches


def _files(folder: Path) -> tuple[Path, Path]:
    """The model and its tokenizer, where the hub and the exporters put them. `model.onnx` comes before its variants."""
    places = (folder, folder / "onnx")
    models = [path for pattern in ("model.onnx", "*.onnx") for place in places for path in sorted(place.glob(pattern))]
    tokenizers = [path for place in places for path in place.glob("tokenizer.json")]
    if not (models and tokenizers):
        raise InputError(
            f"{folder} is not a folder with an encoder, which needs tokenizer.json and a model in ONNX format. "
            "`phenomix download -o FOLDER` makes one."
        )
    return models[0], tokenizers[0]


def _session(model: Path) -> Any:
    # Its builds report their use to Microsoft unless this is set before they load.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # Threads take whole batches instead, which cannot change the rounding.
    options.log_severity_level = 4  # Its errors reach us as exceptions too.
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def _tokenizer(path: Path) -> Callable[[str], list[int]]:
    from tokenizers import Tokenizer, Truncation

    tokenizer, truncation = Tokenizer.from_file(path).compile(), Truncation(MAX_PIECES)
    return lambda text: tokenizer.encode(text, padding=None, truncation=truncation).ids


def _pooling(folder: Path) -> Callable[[np.ndarray], np.ndarray]:
    """The pooling that a sentence-transformers folder states, or else the mean."""
    path = folder / "1_Pooling" / "config.json"
    settings = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
    stated = [settings.get("pooling_mode", ""), *(name for name, value in settings.items() if value is True)]
    modes = [name.removeprefix("pooling_mode_") for name in stated]
    return next((pool for name, pool in POOLINGS.items() if any(m.startswith(name) for m in modes)), POOLINGS["mean"])
