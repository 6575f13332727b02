"""The examples in the README and docs/ run as written, and their links are valid."""

import gzip
import json
import lzma
import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from support.corpora import generate_topic_lines

import rankvec
from rankvec.cli.train_flags import EXAMPLES
from rankvec.tasks.launchers import write_launchers

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "rankvec"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
CODE_BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# The other commands install, download or benchmark.
RANKVEC_COMMAND = re.compile(r"((echo|cat) .*\| )?(mpiexec -n \d+ )?(rankvec|\./word2vec|bin/word2vec) ")
NAMED_WORDS = ["king", "queen", "man", "woman", "france", "guitar", "39", "1327"]


@pytest.fixture
def example_directory(tmp_path):
    """Contains every file that an example names."""
    names = {f"t0w{number}": word for number, word in enumerate(NAMED_WORDS)}
    lines = [[names.get(word, word) for word in line] for line in generate_topic_lines(4, 10, line_count=400)]
    text = "".join(" ".join(line) + "\n" for line in lines).encode()
    questions, pairs = b": royal\nman king woman queen\n", b"king queen 9\nking man 5\nman guitar 1\n"
    files = dict.fromkeys(["corpus.txt", "news.txt", "baskets.txt", "corpus/1.txt"], text)
    files |= {"corpus.txt.gz": gzip.compress(text), "corpus.txt.xz": lzma.compress(text, preset=0)}
    files |= {"questions-words.txt": questions, "sets/questions.txt": questions, "simlex-999.txt": pairs}
    rows = [(user, word, time) for user, line in enumerate(lines) for time, word in enumerate(line)]
    files["events.csv"] = "\n".join(["user,item,time", *("{},{},{}".format(*row) for row in rows)]).encode()
    files["edges.csv"] = "\n".join(["source,target", *(",".join(line[:2]) for line in lines)]).encode()
    files["reviews.jsonl"] = "\n".join(json.dumps({"text": " ".join(line)}) for line in lines).encode()
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    vectors = rankvec.train(lines, size=8, iter=1)
    for name in "vectors.bin", "glove.txt", "glove.txt.gz":
        vectors.save(tmp_path / name)
    write_launchers(str(tmp_path))
    return tmp_path


def extract_examples(page):
    for language, block in CODE_BLOCK.findall(page):
        if language == "python":
            yield [sys.executable, "-c", f"import rankvec\n{block}"]
        else:
            for line in filter(RANKVEC_COMMAND.match, map(str.strip, block.replace("\\\n", "").splitlines())):
                yield ["bash", "-o", "pipefail", "-c", re.sub(r"-time-budget \d+", "-time-budget 3", line)]


TEXTS = {page.name: page.read_text("utf-8") for page in PAGES} | {"--help": f"```sh\n{EXAMPLES}```"}


@pytest.mark.parametrize("name", [name for name, text in TEXTS.items() if any(extract_examples(text))])
def test_the_examples_run(example_directory, name):
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "HOME": str(example_directory)}
    for command in extract_examples(TEXTS[name]):
        result = subprocess.run(
            command,
            cwd=example_directory,
            env=environment,
            input=b"",
            capture_output=True,
            timeout=120,
            check=False,
        )
        assert result.returncode == 0, f"{command[-1]}\n{result.stderr.decode()}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_link_targets_exist(page):
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", TEXTS[page.name]):
        target = page.parent / (name or page.name)
        assert target.exists(), name
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def test_the_architecture_page_names_existing_paths():
    paths = re.findall(r"`([\w./]+(?:/|\.py|\.pyx|\.pxd|\.toml))`", TEXTS["architecture.md"])
    assert paths
    assert [path for path in paths if not ((ROOT / path).exists() or (PACKAGE / path).exists())] == []
