"""The keyword arguments of the Python API."""

from collections.abc import Mapping
from typing import Any

import numpy as np


def convert_numpy_scalars(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Returns `keywords` with Python numbers for NumPy's, as come from a loop over an array."""
    return {
        name: value.item() if isinstance(value, np.generic) else value for name, value in keywords.items()
    }
