"""Applies a function to a stream of items on several threads, in bounded memory."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Never

PENDING_TASKS_PER_THREAD = 3


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], thread_count: int
) -> Generator[Result]:
    """Yields the results, and raises the errors of `function` and `items`, in the order of `map`.

    The caller's thread is one of `thread_count`. It iterates `items`, and runs tasks when it would otherwise
    wait for a result. A single item therefore starts no thread.
    """
    pending: deque[_Task[Result]] = deque()
    max_pending_count = PENDING_TASKS_PER_THREAD * thread_count if thread_count > 1 else 1

    def take_first_result() -> Result:
        for task in pending:
            if pending[0].future.done():
                break
            task.run_if_unclaimed()
        return pending.popleft().future.result()

    executor = ThreadPoolExecutor(max(1, thread_count - 1), "rankvec")
    try:
        for task in _create_tasks(function, items):
            if pending:
                executor.submit(task.run_if_unclaimed)
            pending.append(task)
            if len(pending) == max_pending_count:
                yield take_first_result()
        while pending:
            yield take_first_result()
    finally:
        executor.shutdown(cancel_futures=True)


def run_in_threads[Item](
    function: Callable[[Item], object], items: Iterable[Item], thread_count: int
) -> None:
    """Calls `function` on each item for its side effects."""
    deque(map_in_threads(function, items, thread_count), maxlen=0)


class _Task[Result]:
    def __init__(self, function: Callable[[], Result]) -> None:
        self.future: Future[Result] = Future()
        self._function = function
        self._claim = threading.Lock()

    def run_if_unclaimed(self) -> None:
        if self._claim.acquire(blocking=False):
            try:
                self.future.set_result(self._function())
            except Exception as error:
                self.future.set_exception(error)


def _create_tasks[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[_Task[Result]]:
    """An error of `items` becomes the last task, so that the errors of earlier items precede it."""
    try:
        for item in items:
            yield _Task(partial(function, item))
    except Exception as error:
        yield _Task(partial(_raise_error, error))


def _raise_error(error: Exception) -> Never:
    raise error
