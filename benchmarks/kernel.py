"""The samplers against tomotopy, scikit-learn and gensim, on the same tokens, priors and threads.

    python benchmarks/kernel.py [sweeps] [many] [quality] [others] [long] [COHORT]...

The default is every section on all records. Every program gets the tokens as one source.
The long records are simulated.
"""

import os
import sys
import warnings
from functools import partial
from itertools import product
from unittest.mock import patch

import numpy as np
import tomotopy
from common import heading, real_cohorts, row, seconds, timed
from scipy.sparse import csr_array

from phenomix import MC3M, SS3M, Cohort, _kernel
from phenomix.models.topics.bags import Bags
from phenomix.models.topics.guidance import Guidance

ALPHA, GAMMA = 0.1, 0.01
THREADS = 2
SCHEMES = (tomotopy.ParallelScheme.PARTITION, tomotopy.ParallelScheme.COPY_MERGE)
LADDER = (3, 5, 7, 10, 14, 20, 28, 40, 56, 80, 112, 160, 224, 320, 448, 640, 896)


class Records:
    """Training patients, and up to 1,000 others whose records are cut in half: one to infer from, one to predict."""

    def __init__(self, name, cohort):
        counts = cohort.matrix(cohort.vocabulary())
        rng = np.random.default_rng(0)
        order = rng.permutation(len(cohort))
        held_out = min(1000, len(cohort) // 4)
        counts = counts[:, counts[order[held_out:]].sum(axis=0) > 0]
        self.name, self.train, test = name, counts[order[held_out:]], counts[order[:held_out]]
        seen = csr_array((rng.binomial(test.data, 0.5), test.indices, test.indptr), test.shape, dtype=np.int32)
        usable = seen.sum(axis=1) > 0  # tomotopy takes no empty record.
        self.seen, self.unseen = seen[usable], (test - seen)[usable].tocoo()
        self.train = self.train[self.train.sum(axis=1) > 0]
        self.cohort = as_cohort(self.train)
        self.seeds = range(10 if self.train.sum() < 1e6 else 1)  # On a small cohort, fits differ much by chance.

    def likelihood(self, phi, theta=None):
        """The mean log probability of an unseen token. Theta is inferred from the seen half unless it is given."""
        if theta is None:
            prior = np.full(phi.shape[1], ALPHA)
            records = Bags(as_cohort(self.seen).counts["labs"], np.array([len(phi)])).records
            theta = _kernel.expected_counts(records, phi, prior, 50, THREADS) + prior
        theta = theta / theta.sum(axis=1, keepdims=True)
        chances = np.einsum("ip,ip->i", theta[self.unseen.row], phi[self.unseen.col])
        return float(np.average(np.log(chances), weights=self.unseen.data))


def as_cohort(counts):
    patients, tokens = ([f"{number:07}" for number in range(n)] for n in counts.shape)
    return Cohort(patients, {"labs": counts}, {"labs": tokens})


def long_records(n_patients=4000, n_tokens=10_000, n_themes=60):
    """Shaped like MIMIC-III's: 2,000 tokens each on average, Zipf's law, and about 3.4 repeats of a distinct token."""
    rng = np.random.default_rng(0)
    themes = rng.gamma(0.15, size=(n_themes, n_tokens)) / np.arange(5, n_tokens + 5)
    themes /= themes.sum(axis=1, keepdims=True)
    rows = []
    for length in rng.gamma(3, 2000 / 3, n_patients).astype(int) + 1:
        bursty = rng.gamma(0.15, size=n_tokens) * (rng.dirichlet(np.full(n_themes, 0.1)) @ themes)
        rows.append(rng.multinomial(length, bursty / bursty.sum()).astype(np.int32))
    return as_cohort(csr_array(np.array(rows)[:, rng.permutation(n_tokens)]))


def documents(counts):
    rng = np.random.default_rng(0)
    for first, last in zip(counts.indptr[:-1], counts.indptr[1:], strict=True):
        yield rng.permutation(np.repeat(counts.indices[first:last], counts.data[first:last])).astype(str).tolist()


def peer(records, n_phenotypes, seed=0):
    model = tomotopy.LDAModel(k=n_phenotypes, alpha=ALPHA, eta=GAMMA, seed=seed)
    model.optim_interval = 0  # It would otherwise move the priors.
    for words in documents(records.train):
        model.add_doc(words)
    model.train(0, workers=1)
    return model


def peer_phi(model):
    phi = np.array([model.get_topic_word_dist(k) for k in range(model.k)]).T
    return phi[np.argsort(np.array(list(model.used_vocabs), int))]


def rate(sweeps, n):
    """Sweeps a second: the best of three runs."""
    return n / min(seconds(partial(sweeps, n)) for _ in range(3))


def peer_rate(model, n, threads):
    """tomotopy's rate under its best scheme, and that scheme."""
    schemes = SCHEMES if threads > 1 else [tomotopy.ParallelScheme.NONE]
    return max((rate(partial(model.train, workers=threads, parallel=scheme), n), scheme) for scheme in schemes)


def our_rate(model, records, n):
    """Of Gibbs sweeps, once any passes of expected counts are over."""
    vocabulary = records.cohort.vocabulary()
    guidance = Guidance.read(records.cohort, vocabulary, None, None)
    procedure = model.set_params(n_sweeps=25)._procedure(Bags.of(records.cohort, vocabulary), guidance)
    sampler = procedure.sampler(procedure.start(np.random.default_rng(0)), 0)

    def sweeps(n):
        for _ in range(n):
            sampler.sweep(keep=True)

    for _ in range(10 + n):
        sampler.sweep(keep=False)
    return rate(sweeps, n)


def avx2_rate(model, records, n):
    if "avx2" not in _kernel.vector_paths():
        return np.nan
    with patch.dict(os.environ, PHENOMIX_VECTOR_PATH="avx2"):
        return our_rate(model, records, n)


def compare_sweeps(all_records):
    heading(
        "Records", "Phenotypes", "tomotopy, million tokens a second", "`SS3M`", "`MC3M`",
        "`SS3M`, AVX2", "Published, 1 thread", "`SS3M`, 2 over 1", "`MC3M`, 2 over 1",
    )  # fmt: skip
    for records, n_phenotypes in product(all_records, (40, 80, 160)):
        n = max(2, round(3e6 / records.train.sum()))
        lda = peer(records, n_phenotypes)
        lda.train(2 * n, workers=THREADS)
        theirs, theirs_alone = (peer_rate(lda, n, threads)[0] for threads in (THREADS, 1))
        makers = (partial(SS3M, n_phenotypes, token_prior=GAMMA), partial(MC3M, n_phenotypes))
        ours, alone = ([our_rate(make(n_jobs=threads), records, 4 * n) for make in makers] for threads in (THREADS, 1))
        published = our_rate(SS3M.published(n_phenotypes, token_prior=GAMMA), records, n)
        narrow = avx2_rate(makers[0](n_jobs=THREADS), records, 4 * n)
        ratios = [*np.divide([*ours, narrow], theirs), published / theirs_alone, *np.divide(ours, alone)]
        row(records.name, n_phenotypes, theirs * records.train.sum() / 1e6, *ratios)


def compare_many(all_records, n_phenotypes=1000):
    heading("Records", "tomotopy, million tokens a second", "`SS3M`", "`MC3M`", "`SS3M`, AVX2", "`SS3M`, 2 over 1")
    for records in all_records:
        n = max(2, round(3e6 / records.train.sum()))
        theirs, _ = peer_rate(peer(records, n_phenotypes), n, THREADS)
        ss3m = partial(SS3M, n_phenotypes, token_prior=GAMMA)
        ours = [our_rate(make(n_jobs=THREADS), records, 4 * n) for make in (ss3m, partial(MC3M, n_phenotypes))]
        narrow, alone = avx2_rate(ss3m(n_jobs=THREADS), records, 4 * n), our_rate(ss3m(n_jobs=1), records, 4 * n)
        row(records.name, theirs * records.train.sum() / 1e6, *np.divide([*ours, narrow], theirs), ours[0] / alone)


def time_to_reach(target, records, n_phenotypes):
    """The shortest whole fit on the ladder that is as good: its seconds, its sweeps and the model."""
    for n_sweeps in LADDER:
        runs = []
        for seed in records.seeds:
            model = MC3M(n_phenotypes, n_sweeps, ALPHA, GAMMA, random_state=seed, n_jobs=THREADS)
            runs.append((seconds(partial(model.fit, records.cohort)), records.likelihood(model.phi_[0])))
        taken, reached = np.mean(runs, axis=0)
        if reached >= target:
            return taken, n_sweeps, model
    return np.inf, "never", model


def scoring_ratio(lda, model, records):
    """With tomotopy's phenotypes in both, its quickest setting within 0.01 of its best against our `transform`."""
    phi, new = peer_phi(lda), [lda.make_doc(words) for words in documents(records.seen)]
    trials = []
    for iterations, together in product((5, 10, 20, 50, 100), (False, True)):
        taken, (theta, _) = timed(partial(lda.infer, new, iterations, workers=THREADS, together=together))
        trials.append((taken, records.likelihood(phi, np.array(theta))))
    theirs, target = min(trial for trial in trials if trial[1] >= max(score for _, score in trials) - 0.01)
    model.phi_, cohort = phi[None], as_cohort(records.seen)
    if records.likelihood(phi, model.transform(cohort).to_numpy()) < target:
        return np.nan
    return theirs / min(seconds(partial(model.transform, cohort)) for _ in range(3))


def compare_quality(all_records, n_phenotypes=80):
    heading(
        "Records", "Held-out likelihood", "tomotopy, s", "`MC3M`, s", "Its sweeps", "Times sooner", "Scoring, times"
    )
    for records in all_records:
        _, scheme = peer_rate(peer(records, n_phenotypes), 2 * len(records.seeds), THREADS)
        runs = []
        for seed in records.seeds:
            lda = peer(records, n_phenotypes, seed)
            taken = seconds(partial(lda.train, 200, workers=THREADS, parallel=scheme))
            runs.append((taken, records.likelihood(peer_phi(lda))))
        theirs, target = np.mean(runs, axis=0)
        ours, n_sweeps, model = time_to_reach(target, records, n_phenotypes)
        row(records.name, f"{target:.3f}", theirs, ours, n_sweeps, theirs / ours, scoring_ratio(lda, model, records))


def compare_others(all_records, n_phenotypes=80):
    """Online variational Bayes for five passes, and the time that we take to do as well."""
    from gensim.matutils import Sparse2Corpus
    from gensim.models import LdaMulticore
    from sklearn.decomposition import LatentDirichletAllocation

    def scikit_learn(counts):
        priors = {"doc_topic_prior": ALPHA, "topic_word_prior": GAMMA, "batch_size": 512}
        model = LatentDirichletAllocation(n_phenotypes, learning_method="online", max_iter=5, n_jobs=THREADS, **priors)
        return model.set_params(random_state=0).fit(counts).components_

    def gensim(counts):
        words = dict(enumerate(map(str, range(counts.shape[1]))))
        settings = {"alpha": ALPHA, "eta": GAMMA, "passes": 5, "chunksize": 512, "eval_every": None, "random_state": 0}
        return LdaMulticore(Sparse2Corpus(counts.T), n_phenotypes, words, workers=THREADS, **settings).get_topics()

    heading("Records", "Program", "Held-out likelihood", "Its seconds", "`MC3M`, s", "Times sooner")
    for records, program in product(all_records, (scikit_learn, gensim)):
        theirs, found = timed(partial(program, records.train))
        target = records.likelihood((found / found.sum(axis=1, keepdims=True)).T)
        ours, _, _ = time_to_reach(target, records, n_phenotypes)
        row(records.name, program.__name__.replace("_", "-"), f"{target:.3f}", theirs, ours, theirs / ours)


if __name__ == "__main__":
    warnings.simplefilter("ignore", RuntimeWarning)  # tomotopy says at each call that threads change its result.
    comparisons = {"sweeps": compare_sweeps, "many": compare_many, "quality": compare_quality, "others": compare_others}
    sections = [name for name in sys.argv[1:] if name in comparisons] or comparisons
    makers = {"long": long_records}
    makers |= {folder.name: partial(Cohort.from_events, folder / "events.parquet") for folder in real_cohorts()}
    names = [name for name in sys.argv[1:] if name not in comparisons] or makers
    all_records = [Records("long (simulated)" if name == "long" else name, makers[name]()) for name in names]
    for section in sections:
        comparisons[section](all_records)
