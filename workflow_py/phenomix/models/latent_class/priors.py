"""Priors, stated on the quantities of the summary in the table's own units: `sensitivity[stool] ~ beta(4, 13)`."""

import math
import re
from dataclasses import dataclass

import numpy as np

from phenomix.io.errors import InputError

STATEMENT = re.compile(r"\s*(\w+)\s*(?:\[(.+)\])?\s*(~|<=?|>=?|=)\s*(?:([A-Za-z_]+)\s*\((.*)\)|(\S+))\s*")
FAMILIES = {
    "logit": ("beta", "uniform"),
    "identity": ("normal", "uniform"),
    "log": ("lognormal", "inverse_gamma", "uniform"),
}
# A probability of 0 or 1 stands for these log-odds: two in a billion.
SURE = 20.0


@dataclass(frozen=True)
class Statement:
    text: str
    quantity: str
    variable: str | None  # None is every variable.
    kind: str  # A family, or one of <, > and =.
    numbers: tuple[float, ...]

    @classmethod
    def parse(cls, text: str) -> "Statement":
        if found := STATEMENT.fullmatch(str(text)):
            quantity, variable, sign, family, arguments, value = found.groups()
            try:
                numbers = tuple(map(float, arguments.split(",") if family else [value]))
            except ValueError:
                numbers = ()
            if (sign == "~") == bool(family) and len(numbers) == 1 + bool(family) and all(map(math.isfinite, numbers)):
                return cls(text, quantity.lower(), variable, (family or sign[0]).lower(), numbers)
        raise InputError(
            f"Cannot read the prior {text!r}. Write it like 'sensitivity[code] ~ beta(8, 2)', "
            "'shift[glucose] ~ normal(75, 10)', 'shift[glucose] >= 30' or 'specificity[biopsy] = 1'."
        )

    def refuse(self, problem: str) -> InputError:
        return InputError(f"The prior {self.text!r} {problem}")

    def on_scale(self, link: str) -> list[float]:
        """The numbers, as values of the quantity, on the scale where it is linear in the parameters."""
        if link == "identity":
            return list(self.numbers)
        if min(self.numbers) < 0 or (link == "logit" and max(self.numbers) > 1):
            raise self.refuse(f"must stay {'between 0 and 1' if link == 'logit' else 'above 0'}. Correct its numbers.")
        values = np.array(self.numbers)
        with np.errstate(divide="ignore"):
            return list(np.log(values).clip(-690) if link == "log" else np.log(values / (1 - values)).clip(-SURE, SURE))

    def density(self, link: str) -> "Density":
        if self.kind not in FAMILIES[link]:
            raise self.refuse(f"does not suit {self.quantity}. Use {' or '.join(FAMILIES[link])}.")
        a, b = self.numbers
        if self.kind == "uniform":
            low, high = self.on_scale(link)
            return Density(rise=float(link != "identity"), total=2.0 * (link == "logit"), low=low, high=high)
        if b <= 0 or (a <= 0 and self.kind in ("beta", "inverse_gamma")):
            raise self.refuse("has a shape, scale or SD that is not positive. Correct it.")
        if self.kind == "beta":
            return Density.beta(a, b)
        return Density(rise=-a, rate=b) if self.kind == "inverse_gamma" else Density.normal(a, b)


@dataclass(frozen=True)
class Density:
    """Every family at once, for t between `low` and `high`:

    log p(t) = rise t - precision (t - mean)^2 / 2 - total softplus(t) - rate exp(-t).
    """

    mean: float = 0.0
    precision: float = 0.0
    rise: float = 0.0
    total: float = 0.0
    rate: float = 0.0
    low: float = -math.inf
    high: float = math.inf

    @classmethod
    def normal(cls, mean: float, sd: float) -> "Density":
        return cls(mean, sd**-2)

    @classmethod
    def beta(cls, a: float, b: float) -> "Density":
        return cls(rise=a, total=a + b)


def hubbard(means: dict[str, float], indicators: list[str]) -> list[str]:
    """The priors of Hubbard et al.'s study of type 2 diabetes in children. `means` are the biomarkers'."""
    typical = list(means.values())
    if len(typical) != 2 or not (50 < typical[0] < 250 and 3 < typical[1] < 15 and indicators):
        raise InputError(
            "The preset 'hubbard' needs two biomarkers, glucose in mg/dL and then HbA1c in percent, and the type 2 "
            "diabetes code as the first indicator. Give them so, or leave out the preset."
        )
    glucose, hba1c = means
    wide = f"normal(0, {math.sqrt(10)})"
    return [
        "eta ~ uniform(-7, -1)",
        f"covariate_effect ~ normal(0, {math.sqrt(0.1)})",
        f"availability_log_odds ~ {wide}",
        f"availability_log_odds_ratio ~ {wide}",
        f"availability_effect ~ {wide}",
        f"control_mean[{glucose}] ~ normal(85, {math.sqrt(10)})",
        f"control_mean[{hba1c}] ~ normal(6, {math.sqrt(10)})",
        f"shift[{glucose}] ~ normal(75.6, {math.sqrt(10)})",
        f"shift[{hba1c}] ~ normal(2.9, 1)",
        "control_variance ~ inverse_gamma(0.001, 1000)",
        "sd_ratio = 1",
        "control_log_odds ~ uniform(-7, -1)",
        f"control_log_odds[{indicators[0]}] ~ uniform(-7, -5)",
        f"log_odds_ratio ~ {wide}",
    ]
