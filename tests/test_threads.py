"""map_in_threads behaves like map, on a limited number of threads and items."""

import threading
from itertools import count, islice

import pytest

from rankvec.threads import PENDING_TASKS_PER_THREAD, map_in_threads

TIMEOUT_SECONDS = 30  # only a failing test waits that long


@pytest.mark.parametrize("thread_count", [1, 2, 5])
def test_results_are_in_order_and_few_items_are_read_ahead(thread_count):
    items = count()
    results = map_in_threads(lambda item: item * item, items, thread_count)
    assert list(islice(results, 50)) == [item * item for item in range(50)]
    assert next(items) <= 50 + PENDING_TASKS_PER_THREAD * thread_count
    results.close()


def test_the_caller_is_one_of_the_threads():
    barrier = threading.Barrier(3, timeout=TIMEOUT_SECONDS)

    def wait_for_other_threads(_):
        barrier.wait()
        return threading.get_ident()

    thread_ids = set(map_in_threads(wait_for_other_threads, range(3), 3))
    assert len(thread_ids) == 3 and threading.get_ident() in thread_ids


@pytest.mark.parametrize("thread_count", [1, 3])
@pytest.mark.parametrize(("divisors", "error_type"), [("24x0", ValueError), ("240x", ZeroDivisionError)])
def test_the_first_error_follows_the_earlier_results(thread_count, divisors, error_type):
    results = map_in_threads(lambda divisor: 8 // divisor, map(int, divisors), thread_count)
    assert list(islice(results, 2)) == [4, 2]
    with pytest.raises(error_type):
        next(results)
