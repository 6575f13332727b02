"""Orthogonal Procrustes alignment: `align_vectors` and `rankvec align`."""

import numpy as np
import pytest
from support.cli import run_rankvec
from support.corpora import generate_topic_lines

import rankvec
from rankvec import RankvecError, Vectors
from rankvec.cli.align import command
from rankvec.tasks.conversion import Conversion, convert_vectors

RANDOM = np.random.default_rng(0)
WORDS = [f"w{index}" for index in range(60)]
MATRIX = RANDOM.normal(size=(60, 6)).astype(np.float32)
ROTATION = np.linalg.qr(RANDOM.normal(size=(6, 6)))[0].astype(np.float32)


def test_command_recovers_a_rotation_from_the_shared_words(tmp_path):
    Vectors(["</s>", *WORDS[1:]], MATRIX).save(tmp_path / "source.bin")
    Vectors([*WORDS[40:10:-1], "</s>"], 3 * MATRIX[40:9:-1] @ ROTATION).save(tmp_path / "target.txt.gz")
    run_rankvec("align", "source.bin", "target.txt.gz", "-output", "out.bin", "-binary", 1, cwd=tmp_path)
    aligned = rankvec.load(tmp_path / "out.bin")
    assert aligned.words == ["</s>", *WORDS[1:]]
    np.testing.assert_allclose(aligned.matrix, MATRIX @ ROTATION, atol=1e-4)


def test_only_the_most_frequent_words_are_anchors():
    target = Vectors(WORDS, np.concatenate([MATRIX[:10] @ ROTATION, MATRIX[10:]]))
    aligned = rankvec.align_vectors(Vectors(WORDS, MATRIX), target, anchors=10)
    np.testing.assert_allclose(aligned.matrix, MATRIX @ ROTATION, atol=1e-4)


def test_subwords_rotate_with_the_words(tmp_path):
    model = rankvec.train(generate_topic_lines(4, 10, 200), size=6, iter=1, subwords=True)
    source, target, output = (str(tmp_path / name) for name in ("source.model", "target.bin", "out.model"))
    model.save_model(source)
    convert_vectors(Conversion(source=source, target=source + ".half", precision="float16"), "model")
    Vectors(model.words, model.matrix @ ROTATION).save(target)
    command.main([source + ".half", target, "-output", output], standalone_mode=False)
    aligned = rankvec.load(output)
    np.testing.assert_allclose(aligned["t1w1x"], model["t1w1x"] @ ROTATION, atol=5e-3)


@pytest.mark.parametrize(
    ("target", "anchors", "message"),
    [
        (Vectors(WORDS, MATRIX[:, :4]), None, "size 6, but the target has size 4"),
        (Vectors(WORDS[:5], MATRIX[:5]), None, "share 5 words"),
        (Vectors(["other"], MATRIX[:1]), None, "share 0 words"),
        (Vectors(WORDS, MATRIX), 5, "-anchors must be at least"),
        (MATRIX, None, "target must be a path or Vectors, not ndarray"),
    ],
)
def test_undetermined_rotation_is_refused(target, anchors, message):
    with pytest.raises(RankvecError, match=message):
        rankvec.align_vectors(Vectors(WORDS, MATRIX), target, anchors)
