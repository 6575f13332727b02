"""The token cache stores pages in an anonymous file."""

import os
import random
from contextlib import closing

import pytest

from rankvec.corpus._tokenizer import CACHE_PAGE_BYTES
from rankvec.corpus.token_cache import TokenCache


def test_the_token_cache_is_an_anonymous_file_with_random_access(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("rankvec.corpus.token_cache.PAGES_PER_BATCH", 4)
    pages = [random.Random(seed).randbytes(CACHE_PAGE_BYTES) for seed in range(7)]
    with closing(TokenCache()) as token_cache:
        for batch in (pages[:1], [], pages[1:]):
            token_cache.append_pages(b"".join(batch))
        assert token_cache.read_pages([6, 0, 3]) == pages[6] + pages[0] + pages[3]
        assert list(token_cache.iterate_pages()) == [b"".join(pages[:4]), b"".join(pages[4:])]
        with pytest.raises(OSError, match="Input/output error"):
            token_cache.read_pages([0, 7])
        assert not os.listdir(tmp_path)
