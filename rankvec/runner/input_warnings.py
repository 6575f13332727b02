"""Warns when a corpus is evidently JSON Lines, a table or untokenised prose.

The evidence is the first distinct words and their counts, which costs the same for any size and location.
"""

import logging
import re
from itertools import takewhile

import numpy as np

from rankvec.corpus._tokenizer import Tokenizer
from rankvec.io.location import Location
from rankvec.io.tables import JSON_OBJECT_START, TABLE_SUFFIXES

logger = logging.getLogger(__name__)
SAMPLE_WORD_COUNT = 1000
MAX_HEADER_WORDS = 30
# Of the sampled words. Wikipedia's articles have 15%, and medical abstracts 18%.
MIN_PUNCTUATED_FRACTION = 0.06
MIN_PUNCTUATED_COUNT = 3
_PUNCTUATED_WORD = r"[^\d_␣]{2,}(?<![,.;:!?])[,.;:!?।،][\"'”’)]?|.*\w[，。]\w.*"
_COLUMN_NAME = (
    r"(?i)(?:user|customer|visitor|session|order|item|product|movie|event|source|target)(?:_?id)?"
    r"|id|time(?:stamp)?|date|rating|text|label"
)


def warn_about_raw_input(tokenizer: Tokenizer, path: str) -> None:
    """`tokenizer` has counted the corpus at `path`."""
    ids = np.arange(1, min(len(tokenizer), SAMPLE_WORD_COUNT), dtype=np.int64)  # id 0 is the line end
    words, location = tokenizer.get_words(ids), Location(path)
    line_count, *counts = tokenizer.get_counts(np.concatenate([[0], ids])).tolist()
    punctuated_words = [word for word in words if not word.isalnum() and re.fullmatch(_PUNCTUATED_WORD, word)]
    is_prose = len(punctuated_words) >= max(MIN_PUNCTUATED_COUNT, MIN_PUNCTUATED_FRACTION * len(words))
    if JSON_OBJECT_START.match(" ".join(words[:3])):
        kind = "JSON Lines"
    elif (
        _has_header(words, counts)
        or _has_delimited_rows(words, tokenizer.line_length_sum / max(line_count, 1))
        or (is_prose and location.format_suffix in TABLE_SUFFIXES)
    ):
        kind = "a table"
    else:
        if is_prose:
            logger.warning(
                "%s looks like raw text, whose punctuation stays in words such as %r; "
                "prepare it with `rankvec tokenize`",
                location,
                punctuated_words[0][:40],
            )
        return
    logger.warning(
        "%s looks like %s, but training splits it only at whitespace; prepare text with "
        "`rankvec tokenize -column NAME`, events with `rankvec sequences`, or edges with `rankvec walks`",
        location,
        kind,
    )


def _has_header(words: list[str], counts: list[int]) -> bool:
    """Whether the corpus starts with words that never recur, of which two are usual column names.

    Text can start so too, so these words must have delimiters, or the corpus must consist of ids and numbers.
    """
    unique_count = sum(1 for _ in takewhile(lambda count: count == 1, counts[:MAX_HEADER_WORDS]))
    fields = re.split(r'[ ,;|"]+', " ".join(words[:unique_count]))
    return sum(bool(re.fullmatch(_COLUMN_NAME, field)) for field in fields) >= 2 and (
        len(fields) > unique_count or 2 * sum(bool(re.search(r"\d", word)) for word in words) > len(words)
    )


def _has_delimited_rows(words: list[str], mean_line_length: float) -> bool:
    """Whether a line is one token with a delimiter, or two if a time with a space is among its fields."""
    if not 0 < mean_line_length < 3:  # 0 if the counts of several processes were merged
        return False
    pattern = re.compile(r"[^,;|]*[,;|]." if mean_line_length < 1.5 else r"(?:[^,;|]*[,;|]){2}.")
    return 3 * sum(bool(pattern.match(word)) for word in words) > len(words)
