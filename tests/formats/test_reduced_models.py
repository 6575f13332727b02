"""`convert -precision`, `-keep-outputs` and `-limit` for model files."""

import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.spellings import UNKNOWN_WORDS, WORDS, create_subword_vectors, create_vectors

import rankvec
from rankvec import RankvecError, SettingError, Vectors
from rankvec.cli import convert
from rankvec.formats.checkpoint_schema import PRECISION_TYPES
from rankvec.formats.quantization import QuantizedMatrix, quantize_matrix
from rankvec.model import create_model_from_vectors
from rankvec.tasks.query_formatting import DISTANCE

pytestmark = pytest.mark.usefixtures("working_directory")
STORED = Path(__file__).parents[1] / "stored"
RELATIVE_ERRORS = {"float16": 2**-11, "int8": 0.501 / 127}  # of a row's largest magnitude
with_each_precision = pytest.mark.parametrize("precision", RELATIVE_ERRORS)


def convert_and_load(source, *flags, target="reduced.model"):
    convert.command.main([source, target, *map(str, flags)], standalone_mode=False)
    return rankvec.load(target)


def assert_within_precision(actual, expected, precision):
    limits = RELATIVE_ERRORS[precision] * np.abs(expected).max(axis=1, keepdims=True)
    assert actual.dtype == np.float32 and (np.abs(actual - expected) <= limits).all()


def compute_cosines(a, b):
    return np.vecdot(a, b) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)


@pytest.fixture
def trained():
    model = rankvec.train("corpus.txt", size=16, iter=1, threads=1, context_weights="learned")
    model.save_model("trained.model")
    return model


@with_each_precision
def test_rows_of_any_magnitude_keep_their_precision(precision):
    magnitudes = np.array([0, 1e-30, 1e-6, 1, 1e6, 1e37])[:, None]
    matrix = (np.random.default_rng(0).normal(size=(6, 37)) * magnitudes).astype(np.float32)
    quantized = QuantizedMatrix(*quantize_matrix(matrix, precision))
    assert_within_precision(quantized[:], matrix, precision)
    assert_array_equal(quantized[[4, 1]], [quantized[4], quantized[1]])
    with pytest.raises(RankvecError, match="nan or inf"):
        quantize_matrix(matrix + np.float32("inf"), precision)


def test_every_finite_float16_is_decoded_as_numpy_does():
    values = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    values = values[np.isfinite(values)][None]
    assert QuantizedMatrix(values, np.ones(1, np.float32))[:].tobytes() == values.astype(np.float32).tobytes()


@with_each_precision
def test_a_reduced_model_answers_as_its_float32_values_do(trained, precision):
    model = convert_and_load("trained.model", "-precision", precision)
    assert (model.precision, model.settings, model.words) == (precision, trained.settings, trained.words)
    assert model.counts is None and model.output_matrix is None
    assert_within_precision(model.matrix, trained.matrix, precision)
    for limit in None, 20:
        actual = pickle.loads(pickle.dumps(rankvec.load("reduced.model", limit)))
        expected, (a, b, c) = Vectors(model.words[:limit], model.matrix[:limit]), model.words[1:4]
        assert actual.most_similar(a, 50) == expected.most_similar(a, 50)
        assert DISTANCE.answer_query(actual, [a]) == DISTANCE.answer_query(expected, [a])
        assert actual.analogy(a, b, c) == expected.analogy(a, b, c)
        assert_array_equal(actual.embed_documents([[a, b, "q"]]), expected.embed_documents([[a, b, "q"]]))
    model.save_model("copy.model")
    convert_and_load("copy.model", target="second.model")
    assert Path("second.model").read_bytes() == Path("reduced.model").read_bytes()


def test_int8_is_small_and_its_queries_do_not_expand_the_matrix():
    matrix = np.random.default_rng(0).standard_normal((30_000, 100), np.float32)
    expected = Vectors([f"word{index}" for index in range(len(matrix))], matrix)
    create_model_from_vectors(expected).save_model("source.model")
    model = convert_and_load("source.model", "-precision", "int8")
    assert Path("reduced.model").stat().st_size < 0.3 * matrix.nbytes
    Path("questions").write_text(": section\nword1 word2 word3 word4\n")
    tracemalloc.start()
    try:
        neighbours = model.most_similar_to_vector(matrix[-1]), model.most_similar("word29999")
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < matrix.nbytes / 4
    assert (
        neighbours[0][0][0] == "word29999" and neighbours[1][0][0] == expected.most_similar("word29999")[0][0]
    )
    rankvec.evaluate(model, "questions")
    assert "_matrix" not in vars(model)


def test_the_other_matrices_are_kept_on_request(trained):
    model = convert_and_load("trained.model", "-precision", "int8", "-keep-outputs", 1, "-limit", 30)
    assert_within_precision(model.output_matrix, trained.output_matrix[:30], "int8")
    assert_array_equal(model.counts, trained.counts[:30])
    model = convert_and_load("trained.model", "-keep-outputs", 0)
    assert model.output_matrix is None and np.array_equal(model.matrix, trained.matrix)


def test_a_reduced_next_item_model_still_recommends():
    source = rankvec.train("corpus.txt", size=16, threads=1, context="left")
    source.save_model("source.model")
    model = convert_and_load("source.model", "-precision", "float16")
    actual, expected = (dict(each.recommend_items([["t0w0", "t0w1"]], 40)[0]) for each in (model, source))
    assert actual == pytest.approx(expected, abs=0.005)


@with_each_precision
def test_the_ngram_table_is_reduced_too(precision):
    expected = create_subword_vectors()
    create_model_from_vectors(expected).save_model("source.model")
    model = convert_and_load("source.model", "-precision", precision)
    with np.load("reduced.model") as archive:
        assert archive["subword_matrix"].dtype == precision
    assert (compute_cosines(model[UNKNOWN_WORDS], expected[UNKNOWN_WORDS]) > 0.9999).all()
    exported = convert_and_load("reduced.model", "-format", "fasttext", target="fasttext.bin")
    assert_allclose(exported[UNKNOWN_WORDS], model[UNKNOWN_WORDS], atol=1e-5)


@pytest.mark.parametrize(
    "source", ["full.model", "full.model -precision int8", "vectors.bin -subwords 1", "fasttext.bin"]
)
def test_a_limit_keeps_the_dropped_words_through_their_ngrams(source):
    words = [*WORDS, "zqx"]  # it shares no n-gram
    Vectors(words, np.vstack([create_vectors().matrix, np.ones((1, 8), np.float32)])).save("vectors.bin")
    full = convert_and_load("vectors.bin", "-subwords", 1, target="full.model")
    convert_and_load("full.model", "-format", "fasttext", target="fasttext.bin")
    model = convert_and_load(*source.split(), "-limit", 10)
    assert model.words == words[:10]
    assert_within_precision(model.matrix, full.matrix[:10], "int8")
    cosines = compute_cosines(model[words[10:]], full.matrix[10:])
    unadjusted = compute_cosines(full.subwords.compose_vectors(words[10:-1])[0], full.matrix[10:-1])
    assert cosines.min() > 0.9 and cosines[:-1].mean() > unadjusted.mean()


@pytest.mark.parametrize("flags", [("-precision", "float16"), ("-limit", 10)], ids=str)
@pytest.mark.parametrize("keyword", ["update", "resume"])
def test_a_reduced_model_is_not_trained(trained, flags, keyword):
    convert_and_load("trained.model", *flags)
    expected = Path("reduced.model").read_bytes()
    with pytest.raises(RankvecError, match=r"reduced\.model was reduced for serving"):
        rankvec.train("corpus.txt", **{keyword: "reduced.model"})
    assert Path("reduced.model").read_bytes() == expected


@pytest.mark.parametrize("flags", [("-precision", "float32"), ("-keep-outputs", 0)], ids=str)
def test_other_formats_refuse_the_flags_of_model_files(flags):
    assert tuple(PRECISION_TYPES) == convert.PRECISIONS
    with pytest.raises(SettingError, match=f"the format word2vec does not use {flags[0]}"):
        convert_and_load("missing.model", *flags, target="vectors.txt")


@pytest.mark.parametrize("member", ["written", "written_scales"])
def test_corrupt_values_or_scales_are_detected(trained, member):
    convert_and_load("trained.model", "-precision", "int8")
    data = bytearray(Path("reduced.model").read_bytes())
    with np.load("reduced.model") as archive:
        data[data.index(archive[member].tobytes()) + 9] ^= 1
    Path("corrupt.model").write_bytes(data)
    with pytest.raises(RankvecError, match=f"bad CRC-32 in {member}.npy"):
        rankvec.load("corrupt.model").most_similar("t0w0")


@pytest.mark.parametrize("precision", PRECISION_TYPES)
def test_a_stored_model_gives_its_vectors(precision):
    stored, expected = (rankvec.load(STORED / f"format-3-{precision}.{suffix}") for suffix in ("ckpt", "bin"))
    assert (stored.precision, stored.settings["size"]) == (precision, expected.size)
    assert_array_equal(stored.matrix, expected.matrix[: len(stored)])
    assert_allclose(stored[expected.words], expected.matrix, rtol=1e-5, atol=1e-8)
    if precision == "float16":
        with np.load(STORED / "format-3-float16.ckpt") as archive:
            assert_array_equal(stored.output_matrix, archive["outputs"] * archive["outputs_scales"][:, None])


@pytest.mark.parametrize(
    "flags",
    [("-precision", "int8"), ("-keep-outputs", 0), ("-subwords", 1), ("-subwords", 1, "-limit", 20)],
    ids=str,
)
def test_a_model_without_its_input_vectors_refuses_to_recommend(trained, flags):
    model = convert_and_load("trained.model", *flags)
    with pytest.raises(RankvecError, match="convert omitted its trained vectors"):
        model.recommend_items([trained.words[1:3]])


def test_keeping_outputs_is_refused_if_the_source_has_none(trained):
    trained.save("vectors.bin")
    with pytest.raises(SettingError, match="-keep-outputs 1 needs a model file"):
        convert_and_load("vectors.bin", "-keep-outputs", 1)
