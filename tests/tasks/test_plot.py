import itertools
import os
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from support.cli import run_rankvec

from rankvec.errors import RankvecError
from rankvec.tasks.plot import plot_words
from rankvec.tasks.plot_layout import position_labels, project_to_plane
from rankvec.vectors import Vectors

WORDS = ["</s>", "king", "$x$", r"$\nosuch$", "<b>&", "bell\a", "caf\udce9", "漢字", "long" * 100]


@pytest.fixture
def vectors():
    return Vectors(WORDS, np.random.default_rng(0).normal(size=(len(WORDS), 6)).astype(np.float32))


def test_words_stay_text_in_svg(vectors, tmp_path):
    vectors.save(tmp_path / "model.bin", binary=True)
    (tmp_path / "matplotlibrc").write_text("text.usetex: True\n")
    run_rankvec("plot", "model.bin", "$x$", "king", "-output", "map.svg", cwd=tmp_path)
    labels = [node.text for node in ElementTree.parse(tmp_path / "map.svg").iterfind(".//{*}text")]
    expected = ["king", "$x$", r"$\nosuch$", "<b>&", r"bell\x07", r"caf\xe9", "漢字", "long" * 9 + "lon…"]
    assert sorted(labels) == sorted(expected)


@pytest.mark.filterwarnings("error")
def test_png_names_the_labels_that_the_font_cannot_draw(vectors, tmp_path, caplog):
    font = os.path.join(matplotlib.get_data_path(), "fonts/ttf/DejaVuSerif.ttf")
    plot_words(vectors, ["king"], str(tmp_path / "map.png"), font=font)
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")
    (warning,) = [record.getMessage() for record in caplog.records if record.name == "rankvec.tasks.plot"]
    assert "漢字" in warning and "-font" in warning


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("top", [0, 2])
def test_words_with_equal_vectors_can_be_drawn(tmp_path, top):
    plot_words(Vectors(list("abc"), np.ones((3, 1), np.float32)), ["a"], str(tmp_path / "map.svg"), top)
    assert len(ElementTree.parse(tmp_path / "map.svg").findall(".//{*}text")) == 1 + top


def test_an_id_with_a_space_is_drawn_once(tmp_path):
    plot_words(
        Vectors(["red␣shoe", "hat"], np.eye(2, dtype=np.float32)),
        ["red shoe", "hat"],
        str(tmp_path / "a.svg"),
    )
    labels = [node.text for node in ElementTree.parse(tmp_path / "a.svg").iterfind(".//{*}text")]
    assert sorted(labels) == ["hat", "red␣shoe"]


def test_labels_of_dense_points_do_not_overlap():
    generator = np.random.default_rng(0)
    points, sizes = generator.normal(0, 20, (60, 2)), generator.uniform((30, 20), (150, 22), (60, 2))
    centres = position_labels(points, sizes, np.array([[-200, -200], [200, 200]]), 9)
    for a, b in itertools.permutations(range(60), 2):
        assert (abs(centres[a] - centres[b]) >= (sizes[a] + sizes[b]) / 2).any()
        assert (abs(centres[a] - points[b]) >= sizes[a] / 2).any()


def test_similar_words_are_projected_to_nearby_points():
    generator = np.random.default_rng(0)
    matrix = np.repeat(np.eye(20)[:3], 5, axis=0) + generator.normal(0, 0.1, (15, 20))
    points = project_to_plane(matrix / np.linalg.norm(matrix, axis=1, keepdims=True))
    nearest = np.linalg.norm(points[:, None] - points, axis=2).argsort()[:, :5]
    assert (nearest // 5 == np.arange(15)[:, None] // 5).all()


@pytest.mark.parametrize(
    ("word", "name", "options", "cause"),
    [
        ("kign", "map.png", {}, "Did you mean king"),
        ("king", "map.jpg", {}, ".png or .svg"),
        ("king", "map.png", {"top": 400}, "limit of 400"),
        ("king", "map.png", {"font": "No Such Font"}, "-font No Such Font"),
        ("king", "map.png", {"font": __file__}, "cannot read the font"),
    ],
)
def test_invalid_arguments_write_no_file(vectors, tmp_path, word, name, options, cause):
    with pytest.raises(RankvecError, match=cause):
        plot_words(vectors, [word], str(tmp_path / name), **options)
    assert not list(tmp_path.iterdir())


def test_missing_matplotlib_names_the_extra(tmp_path):
    (tmp_path / "matplotlib.py").write_text("raise ImportError")  # found first, in the current directory
    result = run_rankvec("plot", "model.bin", "king", "-output", "map.png", cwd=tmp_path, expected_status=1)
    assert b'pip install "rankvec[plot]"' in result.stderr
