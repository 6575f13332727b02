from demo_corpus import extract_library_prose, extract_prose_lines, read_docstrings_and_comments

MODULE = '''"""The Module's first paragraph,
on two lines.

Shown in use just below:
>>> these words are an example
"""
# A comment that goes on
# over a well-known line.

# x = f(y) + g[3] * 2
TEMPLATE = """this string is only data"""


def function():
    r"""Return the (optional) value."""
'''


def test_prose_is_kept_and_code_is_not(tmp_path):
    path = tmp_path / "module.py"
    path.write_text(MODULE)
    assert list(extract_prose_lines(read_docstrings_and_comments(path))) == [
        "the module's first paragraph on two lines",
        "shown in use just below",
        "return the optional value",
        "a comment that goes on over a well known line",
    ]


def test_a_library_yields_each_paragraph_once_and_then_the_topics(tmp_path):
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "site-packages/other.py").write_text("# words of another package\n")
    (tmp_path / "broken.py").write_bytes(b"# coding: nonsense\n")
    for name in "a.py", "b.py":
        (tmp_path / name).write_text("# the very same licence\n")
    lines = extract_library_prose(tmp_path)
    assert lines.count("the very same licence") == 1
    assert "words of another package" not in lines
    assert sum("statement" in line for line in lines) > 50
