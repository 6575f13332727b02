from threadpoolctl import threadpool_info, threadpool_limits

from rankvec.search.batches import map_batches


def get_blas_thread_counts():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_overlapping_calls_keep_the_limit_and_then_restore_the_callers_thread_count():
    with threadpool_limits(2, "blas"):
        first, second = map_batches(abs, range(3), 1), map_batches(abs, range(3), 1)
        next(first), next(second)
        list(first)
        assert get_blas_thread_counts() == {1}
        list(second)
        assert get_blas_thread_counts() == {2}
