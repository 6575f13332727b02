"""Computes the coordinates of the points and labels of a word plot."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
_SMACOF_ITERATIONS = 200
_DIRECTIONS = np.exp(1j * np.radians([0, 180, 90, 270, 30, 150, 330, 210, 60, 120, 300, 240]))


def project_to_plane(unit_vectors: NDArray[np.float32]) -> Floats:
    """Returns 2D points whose distances approximate the cosine distances of `unit_vectors`.

    The first two principal components map a word's neighbours to almost one point, so they only
    initialize the points, which stress majorisation (SMACOF) then optimizes.
    """
    centred = unit_vectors.astype(np.float64) - unit_vectors.mean(axis=0)
    left_vectors, singular_values, _ = np.linalg.svd(centred, full_matrices=False)
    points = np.zeros((len(unit_vectors), 2))
    points[:, : len(singular_values[:2])] = left_vectors[:, :2] * singular_values[:2]
    target_distances = np.maximum(1 - unit_vectors @ unit_vectors.T, 0)
    for _ in range(_SMACOF_ITERATIONS):
        delta_x, delta_y = (axis[:, None] - axis for axis in points.T)
        ratios = target_distances / np.maximum(np.sqrt(delta_x**2 + delta_y**2), 1e-9)
        points = np.column_stack([(ratios * delta_x).mean(axis=1), (ratios * delta_y).mean(axis=1)])
    return points


def position_labels(points: Floats, sizes: Floats, bounds: Floats, clearance: float) -> Floats:
    """Returns each label's centre: the nearest position in `bounds` that covers no point or earlier label.

    All lengths have one unit. `sizes` contains widths and heights, and `bounds` two opposite corners. A
    label is positioned outside `bounds` if there is no free position inside.
    """
    centres = np.concatenate([points, np.zeros_like(points)])
    # A label is nearer to its point than to any other, so that their association is unambiguous.
    half_sizes = np.concatenate([np.full_like(points, 1.6 * clearance), sizes / 2])
    directions = np.column_stack([_DIRECTIONS.real, _DIRECTIONS.imag])
    diagonal = np.linalg.norm(bounds[1] - bounds[0])
    for label, point in enumerate(points, start=len(points)):
        half_size, distance = half_sizes[label], clearance
        while True:
            candidates = point + directions * distance + np.sign(directions.round(6)) * half_size
            is_disjoint = np.abs(candidates[:, None] - centres[:label]) >= half_size + half_sizes[:label]
            is_disjoint[:, label - len(points)] = True
            is_free = is_disjoint.any(axis=2).all(axis=1)
            if distance < diagonal:
                is_free &= (
                    (candidates - half_size >= bounds[0]) & (candidates + half_size <= bounds[1])
                ).all(axis=1)
            if is_free.any():
                centres[label] = candidates[is_free.argmax()]
                break
            distance += clearance
    return centres[len(points) :]
