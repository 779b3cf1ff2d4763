"""SS3M under its defaults, with a phenotype for each of 1,000 simulated conditions in 100,000 patients.

python benchmarks/many_conditions.py [LABELLED PATIENTS]
"""

import resource
import sys
from functools import partial

import numpy as np
import pandas as pd
from common import heading, row, timed

from phenomix import SS3M
from phenomix.simulate.silver import simulate_phenome

N_PATIENTS, N_CONDITIONS, N_UNLABELLED = 100_000, 1000, 100


def main(n_labelled=10_000):
    cohort, seeds, truth = simulate_phenome(N_PATIENTS, N_CONDITIONS)
    labelled = truth.sparse.to_coo().tocsr()[:n_labelled].astype(np.int8).toarray()
    labels = pd.DataFrame(labelled, cohort.patients[:n_labelled], truth.columns)
    seconds, model = timed(partial(SS3M(N_CONDITIONS + N_UNLABELLED, n_jobs=2).fit, cohort, labels))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e9 * (1 if sys.platform == "darwin" else 1024)

    # The fit never sees the seeds, which are each condition's three codes among 3,000.
    diagnoses, own_codes = model.phenotypes_["diagnoses"], seeds.groupby("condition")["token"].agg(set)
    n_own = np.array(
        [len(codes.intersection(diagnoses.loc[name].nlargest(3).index)) for name, codes in own_codes.items()]
    )
    heading("Labelled patients", "Seconds", "Peak GB", "Top three codes are its own", "At least two are")
    row(f"{n_labelled:,}", round(seconds), peak, f"{np.mean(n_own == 3):.1%}", f"{np.mean(n_own >= 2):.1%}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
