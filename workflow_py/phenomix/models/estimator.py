"""What every estimator shares: scikit-learn's conventions, without the half second that importing it takes."""

import os
from dataclasses import dataclass, fields
from numbers import Integral, Real
from os import PathLike
from typing import Any, Self

from phenomix.io.errors import InputError
from phenomix.models.store import Stored, save


@dataclass(eq=False, repr=False)
class Estimator(Stored):
    """Subclasses are dataclasses whose fields are the parameters. What `fit` learns has a name ending in `_`."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **params: Any) -> Self:
        if unknown := sorted(params.keys() - self.get_params().keys()):
            raise InputError(
                f"{type(self).__name__} has no parameter {unknown[0]}. Use {', '.join(self.get_params())}."
            )
        vars(self).update(params)
        return self

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fitted model to one file, which `phenomix.load` reads."""
        self._require_fitted()
        save(self, path)

    def __repr__(self) -> str:
        given = {field.name: repr(getattr(self, field.name)) for field in fields(self)}
        changed = [
            f"{field.name}={given[field.name]}" for field in fields(self) if given[field.name] != repr(field.default)
        ]
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_is_fitted__(self) -> bool:
        return any(name.endswith("_") for name in vars(self))

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        return Tags(estimator_type=None, target_tags=TargetTags(required=False))

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise InputError(f"This {type(self).__name__} is not fitted. Call fit first.")

    def _require_between(self, name: str, low: float, high: float) -> None:
        """Check a numeric parameter, which must be whole if `low` is an int."""
        value = getattr(self, name)
        kind, noun = (Integral, "whole number") if isinstance(low, int) else (Real, "number")
        if not (isinstance(value, kind) and low <= float(value) <= high):
            raise InputError(f"{name} must be a {noun} from {low:,} to {high:,}, not {value!r}.")


def thread_count(n_jobs: int | None) -> int:
    """None and -1 mean every core that this process may use, -2 all but one, and so on."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if n_jobs is None:
        return cores
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"n_jobs must be a number of threads, or -1 for every core, not {n_jobs!r}.")
    return int(n_jobs) if n_jobs > 0 else max(cores + 1 + n_jobs, 1)
