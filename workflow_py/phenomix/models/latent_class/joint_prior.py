"""The prior of one model: the defaults, overlaid with statements, and whether it leaves the model identified."""

from collections.abc import Sequence
from dataclasses import replace
from math import lgamma, log, pi, prod

import numpy as np

from phenomix.io.errors import InputError
from phenomix.io.tables import key
from phenomix.models.latent_class.components.discrete import Item
from phenomix.models.latent_class.patients import Patients
from phenomix.models.latent_class.priors import SURE, Density, Statement
from phenomix.models.latent_class.quantities import FLAT, Quantity

# The missing end of a one-sided bound is put this far away, in SDs or log-odds.
FAR = 60.0
ONE_SD = Statement.parse("sd_ratio = 1")


def eta_range(statements: Sequence[Statement]) -> tuple[float, float] | None:
    """The range of Hubbard's patient-level term, if one is stated. The last statement counts."""
    found = None
    for statement in statements:
        if statement.quantity == "eta":
            found = low, high = statement.numbers[0], statement.numbers[-1]
            if statement.kind != "uniform" or not -SURE <= low < high <= SURE:
                raise statement.refuse("is not a range for eta. Write it like 'eta ~ uniform(-7, -1)'.")
    return found


class JointPrior:
    """Each parameter has one density or one fixed value, on the quantity that was last stated for it.

    Each of `statements` must name something in the model. Those of `preset` apply where they do.
    """

    def __init__(self, patients: Patients, statements: Sequence[Statement], preset: Sequence[Statement] = ()) -> None:
        self.specification = specification = patients.specification
        self.statements, self.preset, self.n_parameters = statements, preset, specification.n_parameters
        self.quantities = list(specification.quantities())
        self.densities = {q.slot: (q, q.default) for q in self.quantities if isinstance(q.default, Density)}
        self.fixed = {q.slot: (q, q.default) for q in self.quantities if isinstance(q.default, float)}
        self.stated: dict[int, str] = {}
        self.low, self.high = np.full((2, self.n_parameters), [[-np.inf], [np.inf]])
        for statement in [*preset, *statements]:
            if statement.quantity == "eta" and specification.n_classes == 2:
                self.fixed[0] = Quantity("eta", "", "identity", {0: 1}), sum(statement.numbers) / 2
                self.stated[0] = statement.text
                continue
            for quantity in self._named(statement, must_exist=statement not in preset):
                self._state(statement, quantity)
        for quantity, density in self.densities.values():
            if density.low > -np.inf:
                self._bound(quantity, density.low, density.high)
        # No SD below the lab's rounding: a class of tied values would have an unbounded likelihood.
        self.floors = {
            slot: np.log(max(patients.resolution(biomarker.row) / 2.5, 1e-5))
            for biomarker in specification.biomarkers
            for slot in biomarker.blocks["log_sd"].tolist()
        }
        for slot, floor in self.floors.items():
            self.low[slot] = max(self.low[slot], floor)
        for slot in np.flatnonzero(self.low >= self.high).tolist():
            raise InputError(f"The prior {self.stated[slot]!r} leaves no possible value. Widen or remove it.")
        self.low = np.where(np.isinf(self.low) & np.isfinite(self.high), self.high.clip(max=0) - FAR, self.low)
        self.high = np.where(np.isinf(self.high) & np.isfinite(self.low), self.low.clip(min=0) + FAR, self.high)
        self.free = [slot for slot in range(self.n_parameters) if slot not in self.fixed]

    def for_model(self, patients: Patients) -> "JointPrior":
        """The same statements, as far as they apply to a related model."""
        return JointPrior(patients, (), [*self.preset, *self.statements])

    def embedding(self) -> tuple[np.ndarray, np.ndarray]:
        """A matrix and an offset that give all the parameters from the free ones."""
        matrix, origin = np.zeros((self.n_parameters, len(self.free))), np.zeros(self.n_parameters)
        matrix[self.free, np.arange(len(self.free))] = 1
        for slot, (quantity, value) in sorted(self.fixed.items()):  # Each depends only on earlier ones.
            others = quantity.row(self.n_parameters)[:slot]
            matrix[slot] = -others @ matrix[:slot] / quantity.weights[slot]
            origin[slot] = (value - quantity.offset - others @ origin[:slot]) / quantity.weights[slot]
        return matrix.T, origin

    def forms(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each free parameter: the weights and offset of its quantity, and the fields of that one's `Density`."""
        chosen = [self.densities[slot] for slot in self.free]
        rows = np.array([quantity.row(self.n_parameters) for quantity, _ in chosen])
        fields = np.array([(d.mean, d.precision, d.rise, d.total, d.rate) for _, d in chosen])
        return rows, np.array([quantity.offset for quantity, _ in chosen]), fields.T

    def log_normaliser(self) -> float:
        """What the normal and Beta densities lack to integrate to 1. Related models share every other constant."""
        total = 0.0
        for slot in self.free:
            quantity, density = self.densities[slot]
            total += log(abs(quantity.weights[slot]))
            if density.precision:
                total += log(density.precision / (2 * pi)) / 2
            elif density.total:
                total += lgamma(density.total) - lgamma(density.rise) - lgamma(density.total - density.rise)
        return total

    @property
    def on_prevalence(self) -> bool:
        """Whether the first parameter stands for the cohort's prevalence, which then is not the intercept."""
        design = self.specification.design
        named = 0 in self.stated and (self.fixed.get(0) or self.densities[0])[0].name == "prevalence"
        return named and bool(design.phenotype or design.half_width)

    def degrees_of_freedom(self) -> float:
        """The proportions that the table holds, less the free parameters. With anything but items, it is infinite."""
        specification = self.specification
        tests = specification.of_kind("indicator", "item", "ordinal")
        if specification.design.features or len(tests) < len(specification.components):
            return np.inf
        return prod(test.n_levels for test in tests if isinstance(test, Item)) - 1 - len(self.free)

    def require_identified(self, patients: Patients, use_priors: bool) -> None:
        """Without a biomarker, count unknowns against the proportions that the table holds (Jones et al. 2010)."""
        specification = self.specification
        if not self.free:
            raise InputError("The priors fix every quantity, so there is nothing to fit. Give some a distribution.")
        informed = set(self.fixed) | {
            slot
            for slot in self.stated
            if use_priors and (np.isfinite(self.low[slot]) or self.densities[slot][1] != FLAT)
        }
        if specification.n_classes > 2 and self.degrees_of_freedom() + len(informed - set(self.fixed)) < 0:
            raise InputError(
                f"The data cannot identify {specification.n_classes} classes: they have {len(self.free)} parameters, "
                "which is more than the table has proportions. Ask for fewer classes, or add columns."
            )
        tests = [test for test in specification.of_kind("indicator", "item", "ordinal") if isinstance(test, Item)]
        enough = len(tests) >= 3 or (len(tests) == 2 and specification.design.phenotype)
        if enough or specification.n_classes == 1 or specification.of_kind("biomarker", "count"):
            return
        statuses = [patients.y[known.row] for known in specification.of_kind("known")]
        unknown = {0, *(slot for test in tests for slot in test.blocks["log_odds"].ravel().tolist())} - informed
        # A two-way table of rank 2 has 2 (rows + columns - 2) - 1 degrees of freedom.
        n_levels = [test.n_levels for test in tests]
        available = 2 * (sum(n_levels) - 2) - 1 if len(tests) == 2 else prod(n_levels) - 1
        if (excess := len(unknown) - available) > 0 and not np.isin([0, 1], statuses).all():
            raise InputError(
                f"The data cannot identify this model: with {len(tests)} indicator(s) and no biomarker, many values of "
                "the prevalence, sensitivities and specificities fit equally well. Add indicators (three are enough), "
                f"a biomarker or known statuses of cases and controls, or give priors on {excess} more of them, such "
                f"as 'specificity[{tests[0].column if tests else 'code'}] ~ beta(95, 5)'"
                + ("." if use_priors else ", with a method other than mle.")
            )

    def _named(self, statement: Statement, must_exist: bool) -> list[Quantity]:
        alike = [q for q in self.quantities if q.name == statement.quantity]
        found = [q for q in alike if q.variable == statement.variable] or [
            q for q in alike if statement.variable is None or key(q.variable) == key(statement.variable)
        ]
        if must_exist and not found:
            names = ["eta"] * (self.specification.n_classes == 2) + [q.name for q in self.quantities if q.name]
            choices = [q.label for q in alike] or list(dict.fromkeys(names))
            raise statement.refuse(f"names nothing in this model. Use one of {', '.join(choices)}.")
        return found

    def _state(self, statement: Statement, quantity: Quantity) -> None:
        slot = quantity.slot
        if statement.kind in ("<", ">", "uniform") and len(quantity.weights) > 1:
            simple = next(q.name for q in self.quantities if list(q.weights) == [slot])
            raise statement.refuse(f"bounds {quantity.name}, which takes no bounds. Bound {simple} instead.")
        if statement.kind in ("<", ">"):
            if slot in self.fixed:
                raise statement.refuse(f"bounds what {self.stated[slot]!r} has fixed. Remove one of them.")
            [limit] = statement.on_scale(quantity.link)
            self._bound(quantity, *((limit, np.inf) if statement.kind == ">" else (-np.inf, limit)))
        elif statement.kind == "=":
            self.fixed[slot] = quantity, statement.on_scale(quantity.link)[0]
        else:
            density = statement.density(quantity.link)
            if density.low >= density.high:
                raise statement.refuse("has an empty range. Give the lower end first.")
            self.fixed.pop(slot, None)
            self.densities[slot] = quantity, FLAT if density == replace(FLAT, low=-SURE, high=SURE) else density
        self.stated[slot] = statement.text

    def _bound(self, quantity: Quantity, *limits: float) -> None:
        slot = quantity.slot
        low, high = sorted((limit - quantity.offset) / quantity.weights[slot] for limit in limits)
        self.low[slot], self.high[slot] = max(self.low[slot], low), min(self.high[slot], high)
