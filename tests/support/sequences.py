"""Generated histories in which the next item is known."""

import numpy as np


def generate_chain_lines(item_count=60, line_count=600, line_length=6):
    """Item `i7` is always followed by `i8`."""
    starts = np.random.default_rng(0).integers(item_count, size=line_count)
    return [[f"i{(start + offset) % item_count}" for offset in range(line_length)] for start in starts]
