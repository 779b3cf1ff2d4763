"""PheNorm, MAP, sureLDA and KOMAP as optional peers: their authors' R packages, given the same seeds as we are."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

PEERS = ("PheNorm", "PheNorm filtered", "MAP", "sureLDA", "KOMAP")  # The filter leaves out patients without the code.
N_SCREENED = 50  # The peers expect a short list of features that go with the condition, not a whole vocabulary.


def installed_peers():
    """Those that R can load."""
    if not shutil.which("Rscript"):
        return []
    listing = subprocess.run(["Rscript", "-e", "cat(.packages(TRUE))"], capture_output=True, text=True, check=True)
    return [peer for peer in PEERS if peer.split()[0] in listing.stdout.split()]


def surrogates(counts, seeds):
    """A pair of seeds is the main code and the main mention. Any other number are added up as the main code."""
    code, mention = (counts @ seeds).astype(int), np.zeros((counts.shape[0], seeds.shape[1]), int)
    for condition, column in enumerate(seeds.T):
        if column.sum() == 2:
            code[:, condition], mention[:, condition] = counts[:, np.flatnonzero(column)].toarray().T
    return code, mention


def screen(counts, totals, excluded):
    """The tokens whose log counts are most correlated with the seeds' log count."""
    logged = csr_array(counts).astype(float).log1p()
    target = np.log1p(totals) - np.log1p(totals).mean()
    variance = logged.power(2).mean(axis=0) - logged.mean(axis=0) ** 2
    correlation = (logged.T @ target) / np.sqrt(variance + 1e-12)
    correlation[excluded] = -np.inf
    return np.argsort(-correlation)[: min(N_SCREENED, (~excluded).sum())]


def run_peer(peer, counts, seeds, utilisation_token=None):
    """Probabilities of patients by conditions, NaN where the peer fails, and the CPU seconds that R spent fitting.

    `seeds` is tokens by conditions. Without a token that counts visits, utilisation is the record's length.
    """
    code, mention = surrogates(counts, seeds)
    is_utilisation = np.arange(counts.shape[1]) == utilisation_token
    utilisation = counts @ is_utilisation if is_utilisation.any() else counts.sum(axis=1)
    excluded = (seeds > 0) | is_utilisation[:, None]
    screened = np.column_stack([screen(counts, *pair) for pair in zip((code + mention).T, excluded.T, strict=True)])
    if peer == "MAP":  # It uses no features, and a million patients' would take minutes to write.
        screened = screened[:1]
    used = np.unique(screened)
    tables = {
        "code": code,
        "mention": mention,
        "features": counts[:, used].toarray(),
        "screened": 1 + used.searchsorted(screened),
        "utilisation": utilisation,
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, table in tables.items():
            np.savetxt(Path(folder, f"{name}.csv"), table, "%d", ",")
        script = Path(__file__).with_suffix(".R")
        result = subprocess.run(["Rscript", script, peer, folder], capture_output=True, text=True)
        if result.returncode:
            print(f"{peer} failed: {result.stderr[-300:]}", file=sys.stderr)
            return np.full(code.shape, np.nan), np.nan
        probabilities = np.genfromtxt(Path(folder, "probabilities.csv"), delimiter=",").reshape(code.shape)
        return probabilities, float(Path(folder, "seconds.txt").read_text())
