"""Usage: FLAG... Runs `rankvec train`, and writes the times of its phases, tasks and chunks to a file."""

import marshal
import os
import sys
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from time import monotonic
from typing import Any

lazy from rankvec.cli.main import main as run_rankvec

PID_FILE_NAME, TRACE_FILE_NAME = "pid", "trace"
WORKER_KEY_PREFIX, CALLS_PER_CHUNK = "worker ", 3
SUBWORD_PHASE = "Subword fit"
# A phase starts with a call of one of these functions, and lasts until the next phase starts.
PHASES_BY_FUNCTION = {
    "rankvec.runner.job.open_dataset": "Reading and counting",
    "rankvec.training.trainer.check_trainable": "Corpus statistics",
    "rankvec.training.rules.regularization.measure_overdispersion": "Corpus statistics",
    "rankvec.training.context_trainer.create_plan": "Sampler tables",
    "rankvec.training.context_trainer.create_parameters": "Initialisation",
    "rankvec.training.trainer.Trainer.train_epochs": "Epochs",
    "rankvec.training.parameters.Parameters.finalize_vectors": "Blending",
    "rankvec.runner.job.write_outputs": "Writing",
}


class Tracer:
    """Each interval is a start time and an end time of `time.monotonic`, which all processes share."""

    def __init__(self) -> None:
        self.phase_starts: list[tuple[float, str]] = []
        self.intervals: defaultdict[str, list[tuple[float, float]]] = defaultdict(list)
        self._running_phases: list[str] = []

    def trace_phase(self, function_name: str, phase: str) -> None:
        def call_in_phase(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
            self._running_phases.append(phase)
            self.phase_starts.append((monotonic(), phase))
            result = function(*arguments, **keywords)
            self._running_phases.pop()
            if self._running_phases:
                self.phase_starts.append((monotonic(), self._running_phases[-1]))
            return result

        _intercept_calls(function_name, call_in_phase)

    def trace_threads(self) -> None:
        """Records tasks, which any thread could run, and each epoch's segments and end."""

        def submit_task(submit: Any, executor: ThreadPoolExecutor, task: Any, *arguments: Any) -> Any:
            if getattr(task, "__module__", None) == "rankvec.io.outputs":  # a wait for the disk is no task
                return submit(executor, task, *arguments)
            return submit(executor, self._time_call, "tasks", task, *arguments)

        _intercept_calls("concurrent.futures.ThreadPoolExecutor.submit", submit_task)
        _intercept_calls("rankvec.threads._Task.run_if_unclaimed", partial(self._time_call, "tasks"))
        for key, method in {"segments": "_train_chunks", "epoch ends": "_finish_epoch"}.items():
            _intercept_calls(f"rankvec.training.trainer._EpochLoop.{method}", partial(self._time_call, key))

    def trace_workers(self) -> None:
        """Records each worker's CALLS_PER_CHUNK calls that release the GIL."""

        def initialize_worker(initialize: Any, worker: Any, kernel: Any, token_cache: Any) -> None:
            key = f"{WORKER_KEY_PREFIX}{id(worker)}"
            timed_kernel = _TimedCalls(kernel, partial(self._time_call, key), "load_chunk", "train_chunk")
            initialize(
                worker, timed_kernel, _TimedCalls(token_cache, partial(self._time_call, key), "read_pages")
            )

        _intercept_calls("rankvec.training.parallel.worker_pools.PageWorker.__init__", initialize_worker)

    def _time_call(self, key: str, function: Callable[..., Any], *arguments: Any) -> Any:
        start_time = monotonic()
        result = function(*arguments)
        self.intervals[key].append((start_time, monotonic()))
        return result


class _TimedCalls:
    """A proxy of `target` that calls the methods with `method_names` through `time_call`."""

    def __init__(self, target: Any, time_call: Callable[..., Any], *method_names: str) -> None:
        self._target = target
        vars(self).update({name: partial(time_call, getattr(target, name)) for name in method_names})

    def __getattr__(self, name: str) -> Any:
        return getattr(self._target, name)


def _intercept_calls(function_name: str, interceptor: Callable[..., Any]) -> None:
    """Replaces the function by `interceptor`, which receives it as the first argument."""
    owner_name, _, name = function_name.rpartition(".")
    owner = resolve_name(owner_name)
    function = getattr(owner, name)
    setattr(owner, name, lambda *arguments, **keywords: interceptor(function, *arguments, **keywords))


def main() -> None:
    Path(PID_FILE_NAME).write_text(f"{os.getpid()}\n")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as `rankvec train` does before it imports NumPy
    tracer = Tracer()
    for function_name, phase in PHASES_BY_FUNCTION.items():
        tracer.trace_phase(function_name, phase)
    if "-subwords" in sys.argv:  # other runs do not import this module
        tracer.trace_phase("rankvec.training.subword_fit.SubwordFit.create_model", SUBWORD_PHASE)
    tracer.trace_threads()
    if "-repeatable" not in sys.argv:  # its synchronized workers need the kernel objects themselves
        tracer.trace_workers()
    sys.argv.insert(1, "train")
    try:
        run_rankvec()
    finally:
        tracer.phase_starts.append((monotonic(), "Exit"))
        # JSON would add tens of milliseconds to the exit.
        Path(TRACE_FILE_NAME).write_bytes(marshal.dumps((tracer.phase_starts, dict(tracer.intervals))))


if __name__ == "__main__":
    main()
