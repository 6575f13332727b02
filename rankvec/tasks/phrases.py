"""word2phrase: joins adjacent words that co-occur much more often than expected by chance."""

import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

from rankvec.corpus.reader import read_corpus
from rankvec.corpus.token_cache import TokenCache
from rankvec.errors import RankvecError, SettingError
from rankvec.io.inputs import list_files
from rankvec.io.location import Location
from rankvec.io.output_checks import check_outputs
from rankvec.io.outputs import open_output
from rankvec.settings import create_config
from rankvec.tasks._phrases import PhraseFinder

_MAX_COUNT = 2**63 - 1


@dataclass(frozen=True)
class PhraseCounts:
    token_count: int  # line ends excluded
    entry_count: int  # distinct words and pairs
    frequent_entry_count: int  # entries with at least the minimum count

    @property
    def vocabulary_size(self) -> int:
        """The size that word2phrase prints: it counts `</s>`, and prunes only half of the rare entries."""
        return 1 + self.frequent_entry_count + (self.entry_count - self.frequent_entry_count) // 2


def join_phrases(
    corpus: str,
    output: str,
    min_count: int = 5,
    threshold: float = 100,
    encoding: str | None = None,
    on_read: Callable[[int], object] = lambda byte_count: None,
    on_progress: Callable[[int, int], object] = lambda completed_count, total_count: None,
) -> PhraseCounts:
    """Copies `corpus` (a file, directory, URL or `-`) to `output`, joining pairs above `threshold` by `_`.

    After the corpus is read, `on_progress` receives the completed and total batches of two further passes.
    """
    if not 0 <= min_count <= _MAX_COUNT:
        raise SettingError(f"-min-count must be from 0 to 2^63 - 1, not {min_count}")
    if math.isnan(threshold):
        raise SettingError("-threshold must be a number, not nan")
    create_config(encoding=encoding)  # validates the encoding as training does
    files = list_files(corpus)
    check_outputs([output], files)
    with closing(TokenCache()) as token_cache:
        tokenizer = read_corpus(files, token_cache, encoding, on_read, keep_blank_lines=True)
        counts = tokenizer.get_counts()
        line_end_count, token_count = int(counts[0]), int(counts[1:].sum())
        if not token_count:
            raise RankvecError(f"{Location(corpus)} contains no words; -train must name a text file")
        finder = PhraseFinder(tokenizer)
        batch_count = token_cache.batch_count
        for number, pages in enumerate(token_cache.iterate_pages(), 1):
            finder.count_pairs(pages)
            on_progress(number, 2 * batch_count)
        finder.select_pairs(min_count, threshold, token_count)
        with open_output(output) as stream:
            for number, pages in enumerate(token_cache.iterate_pages(), batch_count + 1):
                finder.join_pairs(pages, stream.write)
                on_progress(number, 2 * batch_count)
            # The token cache terminates the last line even if the file does not.
            lacks_final_newline = len(files) == 1 and finder.line_end_count > line_end_count
            stream.write(finder.flush_text()[: -1 if lacks_final_newline else None])
    return PhraseCounts(token_count, finder.entry_count, finder.frequent_entry_count)
