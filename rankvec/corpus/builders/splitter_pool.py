"""Splits blocks of text into words on several cores.

No word spans whitespace, so each thread passes to ICU only the whitespace-separated chunks that are new and
not plain. ICU's binding holds the GIL, so a thread with many such chunks, as in Chinese text, moves that step
to a process.
"""

import marshal
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from itertools import chain, islice
lazy import subprocess
lazy from queue import LifoQueue

from rankvec.corpus.builders import word_boundaries
from rankvec.corpus.builders._chunk_cache import ChunkCache
from rankvec.errors import RankvecError
from rankvec.resources import get_usable_threads
lazy from rankvec.threads import map_in_threads

BLOCKS_PER_THREAD = 4  # with fewer, a thread does not recover the cost of its empty cache
MAX_IN_PROCESS_BYTES = 1 << 18  # of new chunks, which take about as long as starting a process
MAX_CACHE_BYTES = 1 << 25


def split_blocks(blocks: Iterable[bytes], lowercase: bool, threads: int | None) -> Iterator[bytes]:
    """Yields each block's lines of tokens, in order. An unterminated last line ends with a space."""
    blocks = iter(blocks)
    first_blocks = list(islice(blocks, BLOCKS_PER_THREAD * get_usable_threads(threads)))
    thread_count = len(first_blocks) // BLOCKS_PER_THREAD
    blocks = chain(first_blocks, blocks)
    if thread_count < 2:
        yield from map(_Splitter(lowercase, may_start_process=False).split_block, blocks)
        return
    idle_splitters: LifoQueue[_Splitter] = LifoQueue()

    def split_block(block: bytes) -> bytes:
        splitter = idle_splitters.get()
        try:
            return splitter.split_block(block)
        finally:
            idle_splitters.put(splitter)

    with ExitStack() as stack:
        for _ in range(thread_count):
            idle_splitters.put(stack.enter_context(closing(_Splitter(lowercase, may_start_process=True))))
        yield from map_in_threads(split_block, blocks, thread_count)


class _Splitter:
    def __init__(self, lowercase: bool, may_start_process: bool) -> None:
        self._lowercase = lowercase
        self._may_start_process = may_start_process
        self._in_process_bytes = 0
        self._process: subprocess.Popen[bytes] | None = None
        self._cache = ChunkCache(word_boundaries.create_character_classes(lowercase))

    def split_block(self, block: bytes) -> bytes:
        if self._cache.count_bytes() > MAX_CACHE_BYTES:
            self._cache = ChunkCache(word_boundaries.create_character_classes(self._lowercase))
        return self._cache.rewrite_text(block, self._split_chunks)

    def close(self) -> None:
        if self._process:
            with suppress(BrokenPipeError), self._process:
                self._process.kill()

    def _split_chunks(self, chunks: bytes) -> bytes:
        if not self._may_start_process or self._in_process_bytes < MAX_IN_PROCESS_BYTES:
            self._in_process_bytes += len(chunks)
            return word_boundaries.split_lines(chunks, self._lowercase)
        # multiprocessing would import the caller's main module again, or fork a process that has threads.
        process = self._process = self._process or subprocess.Popen(
            [sys.executable, "-P", word_boundaries.__file__, str(int(self._lowercase))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            process_group=0,  # Ctrl-C reaches only the parent, which then ends this process
        )
        assert process.stdin and process.stdout
        try:
            marshal.dump(chunks, process.stdin)
            process.stdin.flush()
            lines: bytes = marshal.load(process.stdout)
        except EOFError, BrokenPipeError:
            raise RankvecError(f"a tokenizer process ended with status {process.wait()}") from None
        return lines
