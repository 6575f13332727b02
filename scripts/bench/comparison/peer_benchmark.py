"""The jobs of one comparison case. Each round runs gensim's job first, and then the others."""

import os
import shlex
from collections.abc import Callable
from dataclasses import dataclass, field

from bench.scores import Scores

PEER_NAME = "gensim"
OUTPUT_STEM = "output"  # a timed run's outputs have this name, with any suffix


@dataclass(frozen=True)
class Job:
    row: str
    command: list[str]
    environment: dict[str, str] = field(default_factory=dict)
    stdin_path: str = os.devnull
    is_self_timed: bool = False  # the job prints its own elapsed seconds
    compute_scores: Callable[[], Scores] = dict
    max_round_count: int | None = None
    epoch_count: int | None = None

    @property
    def description(self) -> str:
        """The command with its environment. Only runs with equal descriptions are aggregated."""
        return shlex.join([*(f"{name}={value}" for name, value in self.environment.items()), *self.command])


@dataclass(frozen=True)
class PeerBenchmark:
    case: str
    corpus: str
    peer_job: Job
    jobs: list[Job]
    thread_count: int | None = None
