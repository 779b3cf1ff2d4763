"""The kernel against the same model written plainly with SciPy's distributions."""

import _thread
import threading

import numpy as np
import pytest
from phenomix._kernel import LatentClassLikelihood, LatentClassPart
from scipy import optimize, stats
from scipy.special import expit, log_expit, logsumexp, ndtr, ndtri, softmax

ORIGIN = -6.0


class Model:
    """A random table with a part of each kind. Nine are logistic, since the kernel takes a logarithm after eight."""

    def __init__(self, n_rows=300, n_classes=2, half_width=0.0, extended=False, censored=True):
        rng, self.n_parameters, self.parts = np.random.default_rng(n_rows), 0, []
        self.n_classes, self.half_width = n_classes, half_width
        self.x, self.weights = rng.normal(size=(3, n_rows)), rng.integers(1, 5, n_rows)
        self.nodes, self.node_weights = ([-1.2, 0.1, 1.5], [0.3, 0.5, 0.2]) if extended else ([0.0], [1.0])
        self.membership = {"intercept": self.take(n_classes - 1), "effects": self.take(n_classes - 1, 2)}

        def add(kind, n_levels=2, covariates=(), parents=(), more=(), **blocks):
            parents, more = (parents, more) if extended else ((), ())
            blocks = {name: self.take(n_classes, *shape) for name, shape in (blocks | dict.fromkeys(more, ())).items()}
            blocks |= {"effects": self.take(len(covariates)), "association": self.take(n_classes, len(parents))}
            self.parts.append((kind, n_levels, blocks, list(covariates), list(parents)))

        add("categorical", log_odds=(1,), more=["loading"])
        add("categorical", 3, parents=[0], log_odds=(2,), more=["loading"])
        add("ordinal", 4, parents=[1], log_odds=(3,))
        add("count", 7, log_mean=(), more=["log_dispersion", "loading"])
        add("biomarker", mean=(), log_sd=(), more=["power", "skew", "log_tail"])
        add("biomarker", covariates=[0, 2], parents=[4, 1], mean=(), log_sd=(), more=["loading", "power"])
        for _ in range(9):
            add("logistic", covariates=[1], log_odds=(), more=["loading"])
        self.y = np.array(
            [
                rng.normal(size=n_rows) if part[0] == "biomarker" else rng.integers(part[1], size=n_rows)
                for part in self.parts
            ]
        )
        self.y[rng.random(self.y.shape) < 0.2] = np.nan
        self.y[4, :128], self.y[0, :128] = np.nan, 1  # Whole tiles of one value take a short cut.
        self.censoring = {row: rng.choice([-1.0, 0, 0, 0, 1], n_rows) for row in (4, 5) if censored}

    def take(self, *shape):
        first, self.n_parameters = self.n_parameters, self.n_parameters + int(np.prod(shape))
        return np.arange(first, self.n_parameters).reshape(shape)

    def points(self, n, scale=0.4):
        return np.random.default_rng(0).normal(0, scale, (n, self.n_parameters))

    def arguments(self):
        def flat(blocks):
            return {name: slots.ravel().tolist() for name, slots in blocks.items()}

        return {
            "covariates": self.x,
            "outcomes": self.y,
            "weights": self.weights,
            "censoring": self.censoring,
            "n_classes": self.n_classes,
            "nodes": self.nodes,
            "node_weights": self.node_weights,
            "membership": LatentClassPart("membership", blocks=flat(self.membership), covariates=[0, 1]),
            "half_width": self.half_width,
            "parts": [LatentClassPart(k, n, flat(b), x, p, 0, ORIGIN) for k, n, b, x, p in self.parts],
            "n_parameters": self.n_parameters,
        }

    def kernel(self, **changes):
        return LatentClassLikelihood(**self.arguments() | changes)

    def naive(self, theta):
        """Each row's log-likelihood and probabilities, and the classes' shares, with eta by quadrature."""
        t = theta[self.membership["intercept"]][:, None] + theta[self.membership["effects"]] @ self.x[:2]
        etas, masses = np.polynomial.legendre.leggauss(40)
        prior = sum(
            mass / 2 * softmax(np.vstack([0 * self.x[0], t + self.half_width * eta]), axis=0)
            for eta, mass in zip(etas, masses, strict=True)
        )
        by_state = [[self.given(theta, k, u) for u in self.nodes] for k in range(self.n_classes)]
        joint = np.log(prior) + logsumexp(by_state, axis=1, b=np.array(self.node_weights)[:, None])
        return logsumexp(joint, axis=0), softmax(joint, axis=0), np.average(prior, axis=1, weights=self.weights)

    def given(self, theta, k, u):
        total, above, scores = 0, {}, {}
        for row, (kind, n_levels, blocks, covariates, parents) in enumerate(self.parts):
            own = {name: theta[slots if name == "effects" else slots[k]] for name, slots in blocks.items()}
            y, loading, effect = self.y[row], own.get("loading", 0), own["effects"] @ self.x[covariates]
            if kind == "logistic":
                term = log_expit((2 * y - 1) * (own["log_odds"] * np.hypot(1, loading) + 1.7 * loading * u + effect))
            elif kind == "biomarker":
                median = own["mean"] + (k > 0) * theta[blocks["mean"][0]]
                scores[row] = z = normal_score(y, median, effect, own)
                slope = normal_score(y + 1e-20j, median, effect, own).imag / 1e-20
                given = np.nan_to_num([scores.get(parent, self.y[parent]) for parent in parents]).reshape(-1, len(y))
                continuous = np.array([(parent in scores) & ~np.isnan(self.y[parent]) for parent in parents])
                stretch = np.sqrt(1 + loading**2 + own["association"] ** 2 @ continuous.reshape(-1, len(y)))
                e, side = stretch * z - loading * u - own["association"] @ given, self.censoring.get(row, 0)
                term = np.where(side, stats.norm.logcdf(-side * e), stats.norm.logpdf(e) + np.log(stretch * slope))
            else:
                survival = (1 - np.cumsum([0, *marginal(kind, n_levels, own)]).round(15)).clip(0)
                above[row] = ndtr(ndtri(survival) * np.hypot(1, loading) + loading * u)
                level = np.nan_to_num(y).astype(int)
                p = -np.diff(above[row])[level]
                for parent in parents:
                    corners = [
                        [plackett(a, b, np.exp(own["association"][0])) for b in above[row]] for a in above[parent]
                    ]
                    joint = np.diff(np.diff(corners, axis=0), axis=1)
                    conditional = (joint / joint.sum(axis=1, keepdims=True))[
                        np.nan_to_num(self.y[parent]).astype(int), level
                    ]
                    p = np.where(np.isnan(self.y[parent]), p, conditional)
                term = np.log(p)
            total = total + np.where(np.isnan(y), 0, term)
        return total


def normal_score(y, median, effect, own):
    size, power = median - ORIGIN, own.get("power", 1)
    r = (size * (((y - ORIGIN) / size) ** power - 1) / power - effect) / np.exp(own["log_sd"])
    skew, tail = own.get("skew", 0), np.exp(own.get("log_tail", 0))
    return 3 * np.sinh(tail * np.arcsinh(np.sinh(skew / tail) + r / 3 * np.cosh(skew / tail) / tail) - skew)


def marginal(kind, n_levels, own):
    if kind == "ordinal":
        return softmax(np.cumsum([0, *own["log_odds"]]))
    if kind == "categorical":
        return -np.diff([1, *np.cumprod(expit(own["log_odds"])), 0])
    mean, size = np.exp(own["log_mean"]), np.exp(-own.get("log_dispersion", 0))
    return (stats.nbinom(size, size / (size + mean)) if "log_dispersion" in own else stats.poisson(mean)).pmf(
        range(n_levels)
    )


def plackett(a, b, ratio):
    """The corner of the two-by-two table that has these margins and this odds ratio."""
    if min(a, b) < 1e-12 or max(a, b) > 1 - 1e-12:
        return a * b
    return optimize.brentq(
        lambda p: p * (1 - a - b + p) - ratio * (a - p) * (b - p), max(0, a + b - 1), min(a, b), xtol=1e-15
    )


MODELS = [
    {"n_rows": 1},
    {"n_rows": 7, "half_width": 2.5},
    {"n_rows": 128, "n_classes": 1, "extended": True},
    {"n_classes": 3},
    {"n_classes": 3, "extended": True},
    {"half_width": 2.5, "extended": True},
]


@pytest.mark.parametrize("pack", [True, False])
@pytest.mark.parametrize("settings", MODELS)
def test_values_match_the_naive_formula(settings, pack):
    model = Model(**settings)
    likelihood, thetas = model.kernel(pack=pack), model.points(2)
    with np.errstate(invalid="ignore"):
        pointwise, probabilities, shares = map(np.array, zip(*map(model.naive, thetas), strict=True))
    np.testing.assert_allclose(likelihood.pointwise(thetas), pointwise, rtol=1e-7)
    np.testing.assert_allclose(likelihood(thetas)[0], pointwise @ model.weights, rtol=1e-8)
    np.testing.assert_allclose(likelihood.probability(thetas), probabilities.mean(axis=0), atol=1e-7)
    np.testing.assert_allclose(likelihood.shares(thetas), shares, rtol=1e-10)


@pytest.mark.parametrize("power", [None, 0.0])
@pytest.mark.parametrize("settings", MODELS)
def test_gradients_match_finite_differences(settings, power):
    model = Model(**settings)
    likelihood, theta, steps = model.kernel(), model.points(1), 1e-5 * np.eye(model.n_parameters)
    if power is not None:
        theta[0, model.parts[4][2].get("power", [])] = power
    differences = (likelihood(theta + steps)[0] - likelihood(theta - steps)[0]) / 2e-5
    np.testing.assert_allclose(likelihood(theta, True)[1][0], differences, rtol=1e-5, atol=1e-3)


def one_biomarker(values, n_classes, blocks, **settings):
    membership = LatentClassPart("membership", blocks={"intercept": list(range(n_classes - 1))})
    part, n = LatentClassPart("biomarker", blocks=blocks, **settings), len(values)
    size = 1 + max(max(slots) for slots in blocks.values())
    return LatentClassLikelihood(
        np.empty((0, n)), values[None], np.ones(n), {}, n_classes, [0], [1], membership, 0, [part], size
    )


def test_a_power_of_zero_is_the_log_normal_and_the_shapes_integrate_to_one():
    y = np.linspace(ORIGIN + 1e-6, 150, 100_001)
    blocks = {name: [i] for i, name in enumerate(["mean", "log_sd", "power", "skew", "log_tail"])}
    lognormal, other = one_biomarker(y, 1, blocks, origin=ORIGIN).pointwise([[0, 1, 0, 0, 0], [1, 0, 0.2, 0.6, -0.3]])
    np.testing.assert_allclose(lognormal, stats.lognorm(np.e / 6, ORIGIN, 6).logpdf(y), rtol=1e-8)
    assert np.trapezoid(np.exp(other), y) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("direction", [-1, 1])
@pytest.mark.parametrize("case_log_sd", [-1.0, 0.0, 1.5])
def test_scoring_is_monotone_and_the_healthy_side_is_no_evidence(direction, case_log_sd):
    values = np.linspace(-30, 30, 601)
    likelihood = one_biomarker(direction * values, 2, {"mean": [1, 2], "log_sd": [3, 4]}, direction=direction)
    scores = likelihood.probability([[-2, 0, direction * 0.8, 0, case_log_sd]])[1]
    assert (np.diff(scores) >= -1e-12).all()
    assert scores[values < 0].max() <= expit(-2) + 1e-12 < scores[-1]


@pytest.mark.parametrize("half_width", [0.0, 40.0])
def test_extreme_parameters_and_weights_give_finite_answers(half_width):
    model = Model(half_width=half_width, censored=False)
    likelihood, thetas = model.kernel(weights=model.weights * 1e10), model.points(50, scale=30)
    assert all(np.isfinite(result).all() for result in likelihood(thetas, True))
    assert (np.abs(likelihood.probability(thetas) - 0.5) <= 0.5 + 1e-12).all()


@pytest.mark.parametrize("wild", [np.nan, np.inf, -np.inf, 1e308, -1e308])
def test_a_wild_draw_leaves_the_others_alone(wild):
    model = Model(20, extended=True)
    likelihood, theta = model.kernel(), model.points(1)
    thetas = np.vstack([np.where(np.eye(theta.size), wild, theta), theta])
    assert likelihood(thetas, True)[0][-1] == likelihood(theta)[0][0]


def first_part(*arguments, **settings):
    return {"parts": [LatentClassPart(*arguments, **settings), *Model(20).arguments()["parts"][1:]]}


@pytest.mark.parametrize(
    "change",
    [
        {"weights": np.ones(19)},
        {"weights": -np.ones(20)},
        {"weights": np.full(20, np.nan)},
        {"weights": [], "covariates": np.empty((3, 0)), "outcomes": np.empty((15, 0))},
        {"covariates": np.ones((20, 3))},
        {"covariates": np.ones((1, 20))},
        {"covariates": np.full((3, 20), np.inf)},
        {"outcomes": np.ones((14, 20))},
        {"outcomes": np.full((15, 20), 2.0)},
        {"outcomes": np.full((15, 20), 0.5)},
        {"censoring": {4: np.zeros(3)}},
        {"n_classes": 0},
        {"n_classes": 3},
        {"nodes": [0, 1]},
        {"n_parameters": 5},
        {"half_width": np.nan},
        {"half_width": -1},
        first_part("other"),
        first_part("categorical", blocks={"log_odds": [0]}),
        first_part("categorical", blocks={"log_odds": [0, -1]}),
        first_part("categorical", blocks={"log_odds": [0, 1], "association": [0, 1]}, parents=[99]),
        first_part("categorical", blocks={"log_odds": [0, 1], "association": [0, 1]}, parents=[4]),
        first_part("biomarker", blocks={"mean": [0, 1], "log_sd": [0, 1], "association": [0, 1]}, parents=[4]),
        first_part("biomarker", blocks={"mean": [0, 1], "log_sd": [0, 1]}, direction=2),
    ],
)
def test_bad_arguments_raise(change):
    with pytest.raises(ValueError):
        Model(20).kernel(**change)


def test_bad_draws_raise():
    model = Model(20)
    likelihood = model.kernel()
    for function in (likelihood, likelihood.shares, likelihood.probability, likelihood.pointwise):
        for thetas in (model.points(1)[0], model.points(1)[:, 1:]):
            with pytest.raises(ValueError, match="draws by parameters"):
                function(thetas)
    with pytest.raises(ValueError, match="at least one draw"):
        likelihood.probability(model.points(0))


def test_another_thread_can_run_and_interrupt():
    likelihood = one_biomarker(np.ones(200_000), 1, {"mean": [0], "log_sd": [1]})
    many_minutes = np.zeros((2_000_000, 2))
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.1, _thread.interrupt_main).start()
        likelihood(many_minutes)
