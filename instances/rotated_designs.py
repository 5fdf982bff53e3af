"""Designs built on a given matrix, and the Lasso paper's partially rotated ones.

`k`, `support`, `beta`, `sigma` and `seed` mean what they do for `gaussian`. Apart from `planted`,
each rescales the columns to norm sqrt(n), as the paper does.
"""

import numpy as np
from numpy.typing import ArrayLike

from mipbss.instances.truth import Instance, Seed, as_matrix, check_count, choose_support, respond

ROTATIONS = ("orthogonal", "gaussian", "rademacher")
_ROWS_AT_ONCE = 512


def planted(
    X: ArrayLike,
    k: int | None = None,
    *,
    support: ArrayLike | None = None,
    beta: ArrayLike = 1.0,
    sigma: float = 1.0,
    seed: Seed = 0,
) -> Instance:
    """A response drawn on your own X, which is used as given."""
    matrix = as_matrix("X", X)
    true = choose_support(matrix.shape[1], k, support)
    return respond(matrix, true, beta, sigma, np.random.default_rng(seed))


def partially_rotated(
    X: ArrayLike,
    k: int | None = None,
    *,
    support: ArrayLike | None = None,
    rotation: str = "orthogonal",
    beta: ArrayLike = 1.0,
    sigma: float = 1.0,
    seed: Seed = 0,
) -> Instance:
    """Lemmas 1.3 and 1.4: one random n x n matrix R multiplies every column outside the support.

    `rotation` says what R is: uniformly "orthogonal", or with independent "gaussian" or
    "rademacher" entries.
    """
    rng = np.random.default_rng(seed)
    matrix = _rescale(as_matrix("X", X))
    true = choose_support(matrix.shape[1], k, support)
    others = np.setdiff1d(np.arange(matrix.shape[1]), true)
    matrix[:, others] = _rotate(matrix[:, others], rotation, rng)
    return respond(matrix, true, beta, sigma, rng)


def semirandom(
    X: ArrayLike,
    k: int | None = None,
    *,
    support: ArrayLike | None = None,
    beta: ArrayLike = 1.0,
    sigma: float = 1.0,
    seed: Seed = 0,
) -> Instance:
    """Model 1.7: the true columns of X are replaced by independent Gaussian ones."""
    rng = np.random.default_rng(seed)
    matrix = as_matrix("X", X)
    true = choose_support(matrix.shape[1], k, support)
    matrix[:, true] = rng.standard_normal((len(matrix), len(true)))
    return respond(_rescale(matrix), true, beta, sigma, rng)


def rotated_adversary(
    X: ArrayLike,
    adversary: ArrayLike,
    k: int | None = None,
    *,
    support: ArrayLike | None = None,
    rotation: str = "orthogonal",
    beta: ArrayLike = 1.0,
    sigma: float = 1.0,
    seed: Seed = 0,
) -> Instance:
    """Model 1.8: X, which holds the true columns, followed by the adversary's columns, rotated."""
    rng = np.random.default_rng(seed)
    honest, added = as_matrix("X", X), as_matrix("adversary", adversary)
    if len(added) != len(honest):
        raise ValueError(f"X has {len(honest)} rows, but adversary has {len(added)}.")
    true = choose_support(honest.shape[1], k, support)
    matrix = np.hstack([_rescale(honest), _rotate(_rescale(added), rotation, rng)])
    return respond(matrix, true, beta, sigma, rng)


def counterexample(
    n: int, d: int, k: int, *, beta: ArrayLike = 1.0, sigma: float = 1.0, seed: Seed = 0
) -> Instance:
    """Proposition D.1: `k` orthogonal true columns, two equal random ones, then more random ones.

    The design is partially rotated, and yet gamma' is at most 2 / (2 + k).
    """
    check_count("k", k)
    check_count("n", n, least=k + 2)
    check_count("d", d, least=k + 2)
    rng = np.random.default_rng(seed)
    # A fixed vector, rotated uniformly, has the direction of a Gaussian one.
    others = rng.standard_normal((n, d - k - 1))
    matrix = _rescale(np.hstack([np.eye(n, k), others[:, :1], others]))
    return respond(matrix, np.arange(k), beta, sigma, rng)


def _rotate(columns: np.ndarray, rotation: str, rng: np.random.Generator) -> np.ndarray:
    """R @ columns, rescaled, without ever holding the n x n matrix R."""
    if rotation not in ROTATIONS:
        raise ValueError(f"Unknown rotation {rotation!r}. Choose from {', '.join(ROTATIONS)}.")
    n = len(columns)
    if rotation == "rademacher":
        heights = np.diff([*range(0, n, _ROWS_AT_ONCE), n])
        blocks = [rng.choice([-1.0, 1.0], (height, n)) @ columns for height in heights]
        return _rescale(np.vstack(blocks))
    # For an orthonormal Q, R Q is Gaussian if R is, and a uniform frame if R is orthogonal.
    basis = _frame(columns)
    image = rng.standard_normal(basis.shape)
    return _rescale((_frame(image) if rotation == "orthogonal" else image) @ (basis.T @ columns))


def _frame(matrix: np.ndarray) -> np.ndarray:
    """The Q of QR, with the signs that make it uniform for a Gaussian matrix."""
    Q, R = np.linalg.qr(matrix)
    return Q * np.copysign(1, np.diag(R))


def _rescale(matrix: np.ndarray) -> np.ndarray:
    norms = np.linalg.norm(matrix, axis=0)
    if not norms.all():
        raise ValueError(f"Column {norms.argmin()} is all zeros, so it cannot have norm sqrt(n).")
    return matrix * (np.sqrt(len(matrix)) / norms)
