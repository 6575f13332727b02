import random

import pytest

from rankvec import RankvecError
from rankvec.corpus._tokenizer import Tokenizer
from rankvec.formats.token_escapes import escape_token, escape_tokens, unescape_token

SEPARATORS = ["\0", "\ufeff", *filter(str.isspace, map(chr, range(0x3001)))]


@pytest.mark.parametrize("token", ["007", "a%20b", "a_b", "a\\tb", "<s>", "</s>x", "x</s>", "café", "한국어"])
def test_an_ordinary_token_maps_to_itself(token):
    assert escape_token(token) == unescape_token(token) == token


def test_a_space_stays_readable():
    assert escape_token("red shoe") == "red␣shoe"


def test_random_ids_become_single_tokens_and_are_restored():
    generator = random.Random(1)
    pieces = [*SEPARATORS, "␣", "␛", "</s>", "0009", "241B", "a", "é"]
    ids = {*pieces, *("".join(generator.choices(pieces, k=generator.randint(2, 5))) for _ in range(2000))}
    tokens = {escape_token(text): text for text in ids}
    assert len(tokens) == len(ids)
    assert all(unescape_token(token) == text for token, text in tokens.items())
    assert all(escape_tokens([text]) == [token] for token, text in tokens.items())
    tokenizer = Tokenizer()
    tokenizer.append_block(tokenizer.scan_block(" ".join(tokens).encode(), b"\n", 1), ends_file=True)
    assert [tokenizer.find_id(token) for token in tokens] == list(range(1, len(tokens) + 1))


@pytest.mark.parametrize(("length", "message"), [(0, "empty"), (400_000, "1 MiB")])
def test_an_id_without_a_valid_token_is_refused(length, message):
    with pytest.raises(RankvecError, match=message):
        escape_token(" " * length)
