"""Problems to solve: bundled real data, generated designs and recorded optima."""

from mipbss.instances.bundled import CASES, Dataset, load, names, path
from mipbss.instances.gaussian_designs import (
    covariance_matrix,
    decoy,
    gaussian,
    grouped,
    latent_factor,
)
from mipbss.instances.rotated_designs import (
    counterexample,
    partially_rotated,
    planted,
    rotated_adversary,
    semirandom,
)
from mipbss.instances.truth import Instance

__all__ = [
    "CASES",
    "Dataset",
    "Instance",
    "counterexample",
    "covariance_matrix",
    "decoy",
    "gaussian",
    "grouped",
    "latent_factor",
    "load",
    "names",
    "partially_rotated",
    "path",
    "planted",
    "rotated_adversary",
    "semirandom",
]
