from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

class Graph:
    node_count: int
    edge_count: int
    def __init__(
        self,
        node_count: int,
        endpoints: NDArray[np.int32],
        weights: NDArray[np.float64] | None,
        directed: bool,
    ) -> None: ...

class WalkSampler:
    def __init__(self, graph: Graph, p: float, q: float, seed: int) -> None: ...
    def sample_walks(self, first_index: int, walk_count: int, length: int) -> NDArray[np.int32]: ...

class WalkFormatter:
    max_token_bytes: int
    def __init__(self, tokens: list[str]) -> None: ...
    def format_lines(self, walks: NDArray[np.int32]) -> bytes: ...
    def list_tokens(self, walks: NDArray[np.int32]) -> Iterator[list[str]]: ...
