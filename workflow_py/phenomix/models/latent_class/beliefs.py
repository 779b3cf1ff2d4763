"""The prior of one model: the defaults, overlaid with statements, and whether it leaves the model identified."""

from collections.abc import Sequence
from dataclasses import astuple, replace

import numpy as np

from phenomix.io.errors import InputError
from phenomix.io.tables import key
from phenomix.models.latent_class.design import Patients
from phenomix.models.latent_class.priors import SURE, Statement
from phenomix.models.latent_class.quantities import FLAT, Quantity, quantities

# A known status is an indicator that is never wrong: log-odds that no biomarker outweighs.
CERTAIN = 1e9
# The missing end of a one-sided bound is put this far away, in SDs or log-odds.
FAR = 60.0
ONE_SD = Statement.parse("sd_ratio = 1")


class Beliefs:
    """Each parameter has one density or one fixed value, on the quantity that was last stated for it."""

    def __init__(self, patients: Patients, statements: Sequence[Statement], preset: Sequence[Statement] = ()) -> None:
        self.design = design = patients.design
        self.statements, self.preset = statements, preset
        self.quantities = list(quantities(design))
        self.densities = {q.slot: (q, q.default) for q in self.quantities if q.default}
        self.fixed: dict[int, tuple[Quantity, float]] = {}
        self.stated: dict[int, str] = {}
        self.low, self.high = np.full((2, design.n_parameters), [[-np.inf], [np.inf]])
        for statement in [*preset, *statements]:
            if statement.quantity == "eta":
                self._state_eta(statement)
                continue
            for quantity in self._named(statement, must_exist=statement not in preset):
                self._state(statement, quantity)
        for quantity, density in self.densities.values():
            if np.isfinite(density.low):
                self._bound(quantity, density.low, density.high)
        self.floors: dict[int, float] = {}
        for row, _, at in design.placed("biomarker"):
            # No SD below the lab's rounding: a class of tied values would have an unbounded likelihood.
            self.floors[at + 2] = self.floors[at + 3] = np.log(max(patients.resolution(row) / 2.5, 1e-5))
        for _, part, at in design.placed("known"):
            for slot, value in ((at, -CERTAIN), (at + 1, CERTAIN)):
                self.fixed[slot] = Quantity("known", part.column, "identity", {slot: 1}), value
        for slot, floor in self.floors.items():
            self.low[slot] = max(self.low[slot], floor)
        for slot in np.flatnonzero(self.low >= self.high).tolist():
            raise InputError(f"The prior {self.stated[slot]!r} leaves no possible value. Widen or remove it.")
        self.low = np.where(np.isinf(self.low) & np.isfinite(self.high), self.high.clip(max=0) - FAR, self.low)
        self.high = np.where(np.isinf(self.high) & np.isfinite(self.low), self.low.clip(min=0) + FAR, self.high)
        self.free = [slot for slot in range(design.n_parameters) if slot not in self.fixed]

    def with_one_sd(self, patients: Patients) -> "Beliefs":
        return Beliefs(patients, self.statements, [*self.preset, ONE_SD])

    def embedding(self) -> tuple[np.ndarray, np.ndarray]:
        """A matrix and an offset that give all the parameters from the free ones."""
        n = self.design.n_parameters
        equations, values = np.eye(n), np.zeros(n)
        for slot, (quantity, value) in self.fixed.items():
            equations[slot], values[slot] = quantity.row(n), value - quantity.offset
        inverse = np.linalg.inv(equations)
        return inverse[:, self.free].T.copy(), inverse @ values

    def forms(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each free parameter: the weights and offset of its quantity, and the fields of that one's `Density`."""
        chosen = [self.densities[slot] for slot in self.free]
        rows = np.array([quantity.row(self.design.n_parameters) for quantity, _ in chosen])
        return rows, np.array([quantity.offset for quantity, _ in chosen]), np.array([astuple(d) for _, d in chosen]).T

    def require_identified(self, patients: Patients, use_priors: bool) -> None:
        """Without a biomarker, count unknowns against the proportions that the table holds (Jones et al. 2010)."""
        design = self.design
        if not self.free:
            raise InputError("The priors fix every quantity, so there is nothing to fit. Give some a distribution.")
        tests = design.placed("indicator")
        if design.placed("biomarker") or len(tests) >= 3 or (len(tests) == 2 and design.phenotype):
            return
        n_statuses = sum(
            int((patients.y[row] == status).any()) for row, _, _ in design.placed("known") for status in (0, 1)
        )
        informed = set(self.fixed) | {
            slot
            for slot in self.stated
            if use_priors and (np.isfinite(self.low[slot]) or self.densities[slot][1] != FLAT)
        }
        unknown = {0, *(at + d for _, _, at in tests for d in (0, 1))} - informed
        if (excess := len(unknown) - (2 ** len(tests) - 1)) > 0 and n_statuses < 2:
            raise InputError(
                f"The data cannot identify this model: with {len(tests)} indicator(s) and no biomarker, many values of "
                "the prevalence, sensitivities and specificities fit equally well. Add indicators (three are enough), "
                f"a biomarker or known statuses of cases and controls, or give priors on {excess} more of them, such "
                f"as 'specificity[{tests[0][1].column if tests else 'code'}] ~ beta(95, 5)'"
                + ("." if use_priors else ", with a method other than mle.")
            )

    def _named(self, statement: Statement, must_exist: bool) -> list[Quantity]:
        alike = [q for q in self.quantities if q.name == statement.quantity]
        found = [q for q in alike if q.variable == statement.variable] or [
            q for q in alike if statement.variable is None or key(q.variable) == key(statement.variable)
        ]
        if must_exist and not found:
            choices = [q.label for q in alike]
            choices = choices or list(dict.fromkeys(["eta", *(q.name for q in self.quantities)]))
            raise statement.refuse(f"names nothing in this model. Use one of {', '.join(choices)}.")
        return found

    def _state_eta(self, statement: Statement) -> None:
        low, high = statement.numbers[0], statement.numbers[-1]
        if statement.kind != "uniform" or not -SURE <= low < high <= SURE:
            raise statement.refuse("is not a range for eta. Write it like 'eta ~ uniform(-7, -1)'.")
        self.design.half_width = (high - low) / 2
        self.fixed[0] = Quantity("eta", "", "identity", {0: 1}), (high + low) / 2
        self.stated[0] = statement.text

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

    @property
    def on_prevalence(self) -> bool:
        """Whether the first parameter stands for the cohort's prevalence, which then is not the intercept."""
        named = (self.fixed.get(0) or self.densities[0])[0].name == "prevalence"
        return named and 0 in self.stated and bool(self.design.phenotype or self.design.half_width)
