"""The one check of a number that the formulas need beyond `mipbss.checks`."""

import math
from typing import Any

from mipbss.checks import non_negative


def positive(value: Any, name: str, below: float = math.inf) -> float:
    if (number := non_negative(value, name, below)) == 0:
        raise ValueError(f"{name} must be positive, but it is 0.")
    return number
