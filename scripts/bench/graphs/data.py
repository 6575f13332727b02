"""Generates graphs with known classes, and scores node vectors by classification."""

import shutil
from pathlib import Path

lazy import numpy as np
lazy import smart_open
lazy from numpy.typing import NDArray

lazy import rankvec

CLASS_COUNT = 4
EDGES_PER_BLOCK = 1 << 20
SPLIT_COUNT = 10
NEWTON_STEP_COUNT = 12


def decompress_file(output_path: Path, input_path: Path) -> None:
    with smart_open.open(input_path, "rb") as source, output_path.open("wb") as output:
        shutil.copyfileobj(source, output)


def write_edges(path: Path, node_count: int, edge_count: int, weighted: bool = False) -> None:
    """Node n has class n % CLASS_COUNT, and four edges in five stay in a class. Low targets are hubs."""
    random = np.random.default_rng(1)
    with path.open("w") as output:
        for start in range(0, edge_count, EDGES_PER_BLOCK):
            size = min(EDGES_PER_BLOCK, edge_count - start)
            sources = random.integers(node_count, size=size)
            targets = (random.random(size) ** 2 * node_count).astype(int)
            targets += (random.random(size) < 0.8) * (sources % CLASS_COUNT - targets % CLASS_COUNT)
            columns = [sources, targets, *[random.integers(1, 100, size)] * weighted]
            row_format = "\t".join(["%d"] * len(columns)) + "\n"
            output.write(row_format * size % tuple(np.stack(columns, axis=1).ravel().tolist()))


def write_labels(path: Path, node_count: int) -> None:
    path.write_text("".join(f"{node}\t{node % CLASS_COUNT}\n" for node in range(node_count)))


def compute_micro_f1(vectors_path: Path, labels_path: Path, half: int = 1) -> float:
    """Returns the mean micro-F1, which for one label per node is the accuracy, of SPLIT_COUNT even splits.

    They divide one random `half` of the nodes. Half 0 selected the documented recipe, so 1 is reported.
    """
    random = np.random.default_rng(0)
    rows = [line.split() for line in labels_path.read_text().splitlines()]
    nodes, labels = random.permutation(rows)[half::2].T
    features = rankvec.load(vectors_path)[nodes.tolist()].astype(float)
    features = np.column_stack([features, np.ones(len(features))])
    classes = np.unique(labels)
    scores = []
    for _ in range(SPLIT_COUNT):
        training, test = np.array_split(random.permutation(len(nodes)), 2)
        weights = [_fit_logistic_regression(features[training], labels[training] == name) for name in classes]
        scores.append(np.mean(classes[np.argmax(weights @ features[test].T, axis=0)] == labels[test]))
    return float(np.mean(scores))


def _fit_logistic_regression(features: NDArray[np.float64], labels: NDArray[np.bool]) -> NDArray[np.float64]:
    """Minimizes the sum of the logistic losses plus |weights|² / 2, as LIBLINEAR does with C = 1."""
    weights = np.zeros(features.shape[1])
    for _ in range(NEWTON_STEP_COUNT):
        probabilities = (1 + np.tanh(features @ weights / 2)) / 2
        scaled_features = features * np.sqrt(probabilities * (1 - probabilities))[:, None]
        hessian = scaled_features.T @ scaled_features + np.eye(len(weights))
        weights -= np.linalg.solve(hessian, features.T @ (probabilities - labels) + weights)
    return weights
