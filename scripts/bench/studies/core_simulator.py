"""Usage: CORE_COUNT FLAG... Runs `rankvec train` on one core, with updates as stale as on CORE_COUNT cores.

Each simulated core is a coroutine with its own worker. It yields after scoring a block and before writing
it, so that every other core writes a block in between, as on a machine where all run concurrently.
Many threads on few cores would not show this, because each runs uninterrupted for thousands of blocks.
"""

import runpy
import sys
from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import Any
from unittest.mock import patch

from greenlet import getcurrent, greenlet

from rankvec.training import trainer_factory
from rankvec.training.context_trainer import ContextTrainer


class RoundRobinExecutor(Executor):
    """Replaces the thread pool. Once every core has a job, it runs them as coroutines, round-robin."""

    def __init__(self, core_count: int) -> None:
        self.core_count = core_count
        self.switch_count = 0
        self._coroutines: list[greenlet] = []

    def submit(self, function: Callable[..., object], /, *arguments: Any) -> Future[None]:
        self._coroutines.append(greenlet(lambda: function(*arguments)))
        if len(self._coroutines) == self.core_count:
            while self._coroutines:
                for coroutine in self._coroutines:
                    coroutine.switch()
                self._coroutines = [coroutine for coroutine in self._coroutines if not coroutine.dead]
                self.switch_count += len(self._coroutines)
        future: Future[None] = Future()
        future.set_result(None)
        return future


def main() -> None:
    core_count, arguments = int(sys.argv[1]), sys.argv[2:]
    if {"-repeatable", "wordrank"} & {*arguments}:
        sys.exit("-repeatable and -objective wordrank cannot be simulated: they are not lock-free runs")
    scheduler, executor = getcurrent(), RoundRobinExecutor(core_count)

    class SimulatedTrainer(ContextTrainer):
        def get_max_thread_count(self) -> int:
            return core_count

        def create_kernel_worker(self, observer: object = None) -> Any:
            return super().create_kernel_worker(lambda *_: scheduler.switch())

        def create_executor(self) -> Executor:
            if self.thread_count != core_count:
                sys.exit(f"the corpus is too small for {core_count} cores; it can occupy {self.thread_count}")
            return executor

    sys.argv[1:] = ["train", *arguments]
    with patch.object(trainer_factory, "ContextTrainer", SimulatedTrainer):
        try:
            runpy.run_module("rankvec", run_name="__main__")
        except SystemExit as exit_request:
            if exit_request.code:
                raise
    if not executor.switch_count:
        sys.exit("no worker yielded to the scheduler, so the run was not a simulation")


if __name__ == "__main__":
    main()
