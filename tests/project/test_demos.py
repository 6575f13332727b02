"""The demo scripts and their downloader, which connects only to a loopback server that the tests start."""

import http.server
import io
import os
import random
import subprocess
import sys
import threading
import zipfile
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parents[2] / "scripts"
QUICK_FLAGS = ["-size", "8", "--iter=1", "-threads", "1"]
QUESTIONS = b": one\nw1 w2 w3 w4\nw1 w2 w3 New_York\n"


def generate_corpus():
    rng = random.Random(0)
    lines = [[f"w{rng.randrange(50)}" for _ in range(20)] for _ in range(600)]
    for line in lines[:20]:
        line.append("New York")
    return "".join(" ".join(line) + "\n" for line in lines).encode()


def create_archive(text):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as members:
        members.writestr("text8", text)
    return archive.getvalue()


class MirrorHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        if self.path not in self.server.files:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", len(self.server.files[self.path]) + self.server.missing_byte_count)
        self.end_headers()
        self.wfile.write(self.server.files[self.path])

    def log_message(self, *args):
        pass


@pytest.fixture
def mirror():
    with http.server.HTTPServer(("127.0.0.1", 0), MirrorHandler) as server:
        server.files, server.requests, server.missing_byte_count = {}, [], 0
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def run_script(mirror, tmp_path):
    (tmp_path / "my corpus").write_bytes(generate_corpus())
    (tmp_path / "questions").write_bytes(QUESTIONS)
    (tmp_path / "the tool").write_text(f'#!/bin/sh\nexec "{sys.executable}" -m rankvec "$@"\n')
    (tmp_path / "the tool").chmod(0o755)

    def run_in_subprocess(name, *args, stdin=b"", expected_status=0, **variables):
        environment = {
            **os.environ,
            "RANKVEC": str(tmp_path / "the tool"),
            "RANKVEC_DATA_MIRROR": f"http://127.0.0.1:{mirror.server_port}",
            "no_proxy": "*",
            "DEMO_DIR": "my results",
            "QUESTIONS": "",
            **variables,
        }
        result = subprocess.run(
            [SCRIPTS / name, *args],
            cwd=tmp_path,
            env=environment,
            input=stdin,
            capture_output=True,
            timeout=120,
        )
        assert result.returncode == expected_status, result.stderr
        assert b"Traceback" not in result.stderr and b"more than once" not in result.stderr
        return result

    return run_in_subprocess


@pytest.mark.parametrize(
    ("demo", "stdin", "expected"),
    [
        ("word", b"w1\n", b"Cosine distance"),
        ("analogy", b"w1 w2 w3\n", b"Word              Distance"),
        ("phrases", b"new_york\n", b"Cosine distance"),
        ("word-accuracy", b"", b"Questions seen / total: 1 2"),
        ("phrase-accuracy", b"", b"Questions seen / total: 2 2"),
    ],
)
def test_demos_run_on_a_given_corpus(run_script, mirror, demo, stdin, expected):
    assert (
        expected
        in run_script(f"demo-{demo}.sh", "my corpus", *QUICK_FLAGS, stdin=stdin, QUESTIONS="questions").stdout
    )
    assert mirror.requests == []


def test_classes_demo_sorts_by_class(run_script, tmp_path):
    run_script("demo-classes.sh", "my corpus", *QUICK_FLAGS, "-classes", "12")
    lines = (tmp_path / "my results/classes.sorted.txt").read_text().splitlines()
    classes = [int(line.split()[1]) for line in lines]
    assert len(classes) == 53 and classes == sorted(classes) and 9 < classes[-1] < 12


def test_a_demo_downloads_missing_files(run_script, mirror, tmp_path):
    mirror.files = {"/text8.zip": create_archive(generate_corpus()), "/eval/questions-words.txt": QUESTIONS}
    assert b"Questions seen / total: 1 2" in run_script("demo-word-accuracy.sh", *QUICK_FLAGS).stdout
    assert (tmp_path / "my results/text8").read_bytes() == generate_corpus()


def test_a_demo_reports_the_alternatives_when_a_download_fails(run_script):
    message = run_script("demo-word.sh", expected_status=1).stderr
    assert b"text8.zip" in message and b"my results/text8" in message and b"demo-word.sh CORPUS" in message


def test_a_demo_stops_when_training_fails(run_script):
    result = run_script("demo-word.sh", "absent", expected_status=1)
    assert result.stderr.count(b"\n") == 1 and b"absent" in result.stderr


def test_the_sets_are_downloaded_once(run_script, mirror, tmp_path):
    names = [
        "questions-words",
        "questions-phrases",
        "ws353-all",
        "ws353-sim",
        "ws353-rel",
        "mturk-287",
        "men-3k",
        "simlex-999",
    ]
    mirror.files = {f"/eval/{name}.txt": name.encode() for name in names}
    run_script("download_data.py", "data", "men-3k")
    run_script("download_data.py", "data", "eval")
    assert sorted(mirror.requests) == sorted(mirror.files)
    saved = {f"/eval/{path.name}": path.read_bytes() for path in (tmp_path / "data/eval").iterdir()}
    assert saved == mirror.files


@pytest.mark.parametrize(
    ("name", "response", "missing_byte_count"),
    [
        ("men-3k", b"sun moon 4", 9),
        ("men-3k", b"<html>Log in</html>", 0),
        ("text8", create_archive(b"text")[:-9], 0),
    ],
    ids=["truncated", "web page", "damaged archive"],
)
def test_a_failed_download_leaves_no_file(run_script, mirror, tmp_path, name, response, missing_byte_count):
    mirror.files = {"/eval/men-3k.txt": response, "/text8.zip": response}
    mirror.missing_byte_count = missing_byte_count
    assert run_script("download_data.py", "data", name, expected_status=1).stderr.count(b"\n") == 1
    assert not [path for path in (tmp_path / "data").rglob("*") if path.is_file()]
