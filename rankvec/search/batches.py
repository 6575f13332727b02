"""Runs batches of matrix products on several threads."""

from collections.abc import Callable, Generator, Iterable
from itertools import chain, islice

from rankvec.blas import use_one_blas_thread
from rankvec.resources import get_usable_threads
from rankvec.threads import map_in_threads


def map_batches[Batch, Result](
    function: Callable[[Batch], Result], batches: Iterable[Batch], threads: int | None
) -> Generator[Result]:
    """Like `map_in_threads`, with BLAS limited to one thread so that the cores are not oversubscribed."""
    batches = iter(batches)
    first_batches = list(islice(batches, 2))
    if len(first_batches) < 2:  # setting the limit takes longer than a small batch
        yield from map(function, first_batches)
        return
    with use_one_blas_thread():
        yield from map_in_threads(function, chain(first_batches, batches), get_usable_threads(threads))
