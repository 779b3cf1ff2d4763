"""SS3M's priors on the activations and their strengths, which the paper does not give."""

from typing import NamedTuple

import numpy as np

from phenomix.models.topics.guidance import Guidance

ON, OBSERVED = 1, 2  # The bits of an activation.
STRENGTH_LIMITS = 1e-6, 1e4  # For a patient's Dirichlet parameters: a hundredfold inside the kernel's limits.


class Priors(NamedTuple):
    """C ~ Beta(alpha_on, alpha_off), and B and B* ~ Gamma(shape, scale).

    The defaults put C near 0.1, B near 5 and B* near 0.05: the paper asks only that B be above 1 and B* below it.
    """

    alpha_on: float = 1.0
    alpha_off: float = 9.0
    active_shape: float = 10.0
    active_scale: float = 0.5
    inactive_shape: float = 1.0
    inactive_scale: float = 0.05


def activations_of(guidance: Guidance, guess: np.ndarray) -> np.ndarray:
    """Patients by phenotypes: held at the label where there is one, and otherwise free and at `guess`."""
    activations = guess.astype(np.uint8)
    labels = guidance.labels.to_numpy()
    labelled = activations[:, : labels.shape[1]]
    labelled[labels == 1] = OBSERVED | ON
    labelled[labels == 0] = OBSERVED
    return activations
