"""Corpora from a real HTTP server on loopback, complete and truncated."""

import http.server
import socket
import threading
import traceback
from urllib.parse import parse_qsl, urlsplit

import pytest
from support.cli import CORPUS, run_rankvec, run_training
from support.io import COMPRESSORS, CORPUS_HALVES, read_directory, read_input

import rankvec
from rankvec.corpus.dataset import open_dataset
from rankvec.errors import RankvecError
from rankvec.io import remote
from rankvec.settings import create_config

pytestmark = pytest.mark.usefixtures("working_directory")
ENCODERS = {"txt": bytes} | COMPRESSORS


class CorpusHandler(http.server.BaseHTTPRequestHandler):
    """Sends two members, so that only the transport can detect a truncation between them."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.close_connection = True
        url = urlsplit(self.path)
        name, _, suffix = url.path.partition(".")
        if name != "/corpus":
            self.send_error(404)
            return
        options = dict(parse_qsl(url.query))
        parts = [ENCODERS[suffix](half) for half in CORPUS_HALVES]
        self.send_response(200)
        if encoding := options.get("encoding"):
            self.send_header("Content-Encoding", encoding)
            parts = [ENCODERS[options.get("apply", "txt")](part) for part in parts]
        if options.get("framing") == "chunked":
            self.send_header("Transfer-Encoding", "chunked")
            parts = [b"%x\r\n%s\r\n" % (len(part), part) for part in [*parts, b""]]
        else:
            self.send_header("Content-Length", str(sum(map(len, parts))))
        self.end_headers()
        end_offsets = {"start": 0, "between": len(parts[0]), "inside": len(parts[0]) + 50}
        self.wfile.write(b"".join(parts)[: end_offsets.get(options.get("truncate"))])
        if "stall" in options:
            self.rfile.read()  # until the client disconnects

    def log_message(self, *_):
        pass


@pytest.fixture
def base_url(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), CorpusHandler) as server:
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def read_token_cache(path):
    with open_dataset(path, create_config()) as dataset:
        return b"".join(dataset.token_cache.iterate_pages())


@pytest.mark.parametrize("name", ["corpus.txt", "corpus.gz?version=1"])
def test_a_url_trains_as_a_file_does(working_directory, reference_vectors, base_url, name):
    run_training("-train", f"{base_url}/{name}")
    assert (working_directory / "out").read_bytes() == reference_vectors


@pytest.mark.parametrize("name", ["missing", "corpus.txt?truncate=between"])
def test_a_failed_transfer_is_one_line_and_no_output(working_directory, base_url, name):
    errors = run_training("-train", f"{base_url}/{name}", expected_status=1).stderr.decode()
    assert f"cannot read {base_url}/{name.partition('?')[0]}: " in errors
    assert not (working_directory / "out").exists()


@pytest.mark.parametrize("framing", ["length", "chunked"])
@pytest.mark.parametrize("suffix", ENCODERS)
def test_a_transfer_is_complete_or_an_error(base_url, suffix, framing):
    url = f"{base_url}/corpus.{suffix}?framing={framing}"
    assert read_token_cache(url) == read_token_cache("corpus.txt")
    for position in ("start", "between", "inside"):
        with pytest.raises(RankvecError, match=f"^cannot read {base_url}/corpus.{suffix}"):
            read_token_cache(f"{url}&truncate={position}")


def test_a_server_that_stalls_is_an_error(base_url, monkeypatch):
    monkeypatch.setattr(remote, "HTTP_TIMEOUT_SECONDS", 0.1)
    with pytest.raises(RankvecError, match="timed out"):
        read_token_cache(f"{base_url}/corpus.txt?truncate=between&stall=1")


@pytest.mark.parametrize(
    "name",
    [
        "corpus.txt?encoding=gzip&apply=gz",
        "corpus.txt?encoding=X-GZIP&apply=gz&framing=chunked",
        "corpus.txt?encoding=zstd&apply=zst",
        "corpus.txt?encoding=UTF-8",
        "corpus.xz?encoding=gzip&apply=gz",
        "corpus.gz?encoding=gzip&apply=gz",
        "corpus.gz?encoding=gzip",
        "corpus.zst?encoding=zstd",
        "corpus.zst?encoding=zstd&apply=zst",
    ],
)
def test_a_content_encoding_is_decoded(base_url, name):
    assert read_input(f"{base_url}/{name}") == CORPUS
    with pytest.raises(RankvecError, match=r"^cannot read"):
        read_input(f"{base_url}/{name}&truncate=between")


def test_an_unsupported_content_encoding_is_named(base_url):
    with pytest.raises(RankvecError, match="unsupported Content-Encoding br"):
        read_input(f"{base_url}/corpus.txt?encoding=br")


@pytest.mark.parametrize("scheme", ["http", "webhdfs", "ftp", "sftp", "nosuch"])
def test_only_s3_urls_are_outputs(base_url, scheme):
    vectors = rankvec.train("corpus.txt", size=8, iter=1)
    with pytest.raises(RankvecError, match="s3:// is the only remote scheme for outputs"):
        vectors.save(f"{base_url.replace('http', scheme)}/out")


def add_secrets(url):
    return url.replace("://", "://user:SECRET@") + "?signature=SECRET"


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("train -train {corpus} -train {corpus} -output out -iter 1 -size 8 -checkpoint run -log log", 0),
        ("train -train {corpus} -output out -min-count 9999", 1),
        ("train -train {corpus} -output {corpus}", 2),
        ("train -train corpus.txt -resume {corpus}", 1),
        ("train -train corpus.txt -checkpoint {corpus}", 2),
        ("train -train corpus.txt -update {corpus}", 1),
        ("train -train corpus.txt -read-vocab {corpus}", 1),
        ("phrases -train {corpus} -output out", 0),
        ("convert {missing} out", 1),
        ("eval {corpus} {corpus}", 1),
        ("plot corpus.txt word -output {corpus}", 2),
        ("launchers {corpus}", 2),
    ],
)
def test_secrets_reach_no_message_and_no_file(working_directory, base_url, arguments, status):
    urls = {name: add_secrets(f"{base_url}/{name}.txt") for name in ("corpus", "missing")}
    result = run_rankvec(*arguments.format(**urls).split(), expected_status=status)
    assert f"{base_url}/".encode() in result.stdout + result.stderr
    assert b"SECRET" not in b"".join(
        [result.stdout, result.stderr, *read_directory(working_directory).values()]
    )


def test_a_surplus_argument_reveals_no_secret(working_directory, base_url):
    url = add_secrets(f"{base_url}/corpus.txt")
    result = run_rankvec("convert", "corpus.txt", "out", url, expected_status=2)
    assert b"too many arguments" in result.stderr
    assert b"SECRET" not in result.stdout + result.stderr


def test_secrets_reach_no_traceback(base_url):
    with socket.socket() as unconnectable:
        unconnectable.bind(("127.0.0.1", 0))
        for url in (base_url, f"http://127.0.0.1:{unconnectable.getsockname()[1]}"):
            with pytest.raises(RankvecError, match=f"^cannot read {url}/missing: ") as caught:
                rankvec.load(add_secrets(f"{url}/missing"))
            assert "SECRET" not in "".join(traceback.format_exception(caught.value))
