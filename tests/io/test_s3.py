"""Reading and writing S3 through moto's server on loopback, which can be made to fail."""

import gzip
import os
import re
import threading
from pathlib import Path

import boto3
import pytest
from moto.server import create_backend_app
from smart_open import s3 as transport
from support.cli import CORPUS, run_training
from support.io import CORPUS_HALVES, read_input, write_output
from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response

from rankvec.errors import RankvecError
from rankvec.io import remote
from rankvec.io.output_checks import check_outputs
from rankvec.io.outputs import OutputGroup, open_output

pytestmark = pytest.mark.usefixtures("working_directory")
OLD_CONTENT = b"old vectors"
ACCESS_DENIED_XML = "<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"


class S3Server:
    """moto behind a proxy that denies the requests that `denies` selects, and can truncate a response."""

    def __init__(self):
        self.moto = create_backend_app("s3")
        self.reset_faults()

    def reset_faults(self):
        self.denies = lambda request: False
        self.truncation_size = None

    def __call__(self, environ, start_response):
        request = Request(environ)
        if self.denies(request):
            request.get_data()
            return Response(ACCESS_DENIED_XML, 403)(environ, start_response)
        body = b"".join(self.moto(environ, start_response))
        truncation_size, self.truncation_size = self.truncation_size, None
        return [body[:truncation_size]]

    def put_object(self, key, data):
        self.client.put_object(Bucket="bucket", Key=key, Body=data)

    def get_object(self, key):
        return self.client.get_object(Bucket="bucket", Key=key)["Body"].read()

    def list_open_uploads(self):
        return self.client.list_multipart_uploads(Bucket="bucket").get("Uploads", [])


@pytest.fixture(scope="module")
def running_store():
    store = S3Server()
    server = make_server("127.0.0.1", 0, store, threaded=True)
    threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
    settings = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}",
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "BOTO_CONFIG": os.devnull,
        "no_proxy": "127.0.0.1",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in settings.items():
            patch.setenv(name, value)
        patch.setattr(boto3, "DEFAULT_SESSION", None)
        store.client = boto3.client("s3")
        store.client.create_bucket(Bucket="bucket")
        yield store
    server.shutdown()


@pytest.fixture
def store(running_store):
    running_store.reset_faults()
    running_store.put_object("out", OLD_CONTENT)
    running_store.put_object("out.gz", OLD_CONTENT)
    return running_store


def is_part(request):
    return "partNumber" in request.args


def is_completion(request):
    return request.method == "POST" and "uploadId" in request.args


def test_training_reads_and_writes_objects(store, reference_vectors):
    store.put_object("corpus.gz", gzip.compress(CORPUS))
    run_training("-train", "s3://bucket/corpus.gz", "-output", "s3://bucket/out.gz")
    assert gzip.decompress(store.get_object("out.gz")) == reference_vectors


def test_a_refused_upload_is_one_line_and_keeps_the_old_object(store):
    store.denies = is_part
    result = run_training("-output", "s3://bucket/out", "-debug", 1, expected_status=1)
    assert b"cannot write s3://bucket/out: " in result.stderr
    assert store.get_object("out") == OLD_CONTENT


def test_a_missing_object_is_an_error(store):
    with pytest.raises(RankvecError, match=r"^cannot read s3://bucket/no: "):
        read_input("s3://bucket/no")


def test_outputs_are_checked_without_being_changed(store):
    open_uploads = store.list_open_uploads()
    check_outputs(["s3://bucket/out"])
    assert (store.get_object("out"), store.list_open_uploads()) == (OLD_CONTENT, open_uploads)
    with pytest.raises(RankvecError, match=r"^cannot write s3://absent/out: .*does not exist"):
        check_outputs(["s3://absent/out"])


@pytest.mark.parametrize(("key", "compress"), [("corpus", bytes), ("corpus.gz", gzip.compress)])
def test_a_truncated_download_is_resumed_or_an_error(store, monkeypatch, key, compress):
    monkeypatch.setattr(transport.time, "sleep", lambda seconds: None)
    first, second = map(compress, CORPUS_HALVES)
    store.put_object(key, first + second)
    store.truncation_size = len(first)
    assert read_input(f"s3://bucket/{key}") == CORPUS
    store.truncation_size = len(first)
    store.denies = lambda request: store.truncation_size is None
    with pytest.raises(RankvecError, match=r"^cannot read s3://"):
        read_input(f"s3://bucket/{key}")


@pytest.mark.parametrize("new_content", [CORPUS.upper(), b"shorter"], ids=["same size", "shorter"])
def test_a_resumed_download_does_not_join_two_versions(store, monkeypatch, new_content):
    monkeypatch.setattr(transport.time, "sleep", lambda seconds: store.put_object("corpus", new_content))
    store.put_object("corpus", CORPUS)
    store.truncation_size = len(CORPUS_HALVES[0])
    with pytest.raises(RankvecError, match=r"^cannot read s3://bucket/corpus: .*PreconditionFailed"):
        read_input("s3://bucket/corpus")


def test_credentials_in_a_url_are_used_and_not_printed(store):
    url = "s3://URLKEY:SEC/RET@bucket/out"
    store.denies = lambda request: "URLKEY" not in request.headers["Authorization"]
    write_output(url, CORPUS)
    assert read_input(url) == CORPUS
    store.denies = lambda request: True
    for access_object in (read_input, lambda url: check_outputs([url])):
        with pytest.raises(RankvecError, match=r"^cannot \w+ s3://bucket/out: ") as caught:
            access_object(url)
        assert not re.search("URLKEY|SEC|RET", str(caught.value))


@pytest.mark.parametrize("size", [0, (5 << 20) + 1])
def test_an_upload_of_any_number_of_parts_leaves_no_local_file(store, monkeypatch, size):
    monkeypatch.setattr(remote, "S3_PART_BYTES", 5 << 20)
    data = (CORPUS * 500)[:size]
    write_output("s3://bucket/out", data)
    assert store.get_object("out") == data and os.listdir() == ["corpus.txt"]


@pytest.mark.parametrize(
    "denies",
    [is_completion, lambda request: is_part(request) and request.path.endswith(".gz"), lambda _: True],
)
def test_a_failed_upload_replaces_no_output_and_keeps_all_results(store, denies):
    Path("local").write_bytes(OLD_CONTENT)
    open_uploads = store.list_open_uploads()
    with (
        pytest.raises(RankvecError, match=r"^cannot write s3://bucket/out.*Denied") as caught,
        OutputGroup() as group,
    ):
        for path in ("local", "s3://bucket/out", "s3://bucket/out.gz"):
            write_output(path, CORPUS, group)
        store.denies = denies
    store.reset_faults()
    assert Path("local").read_bytes() == store.get_object("out") == store.get_object("out.gz") == OLD_CONTENT
    assert [read_input(path) for path in re.findall(r"is kept in ([^;]+)", str(caught.value))] == [CORPUS] * 3
    assert store.list_open_uploads() == open_uploads


@pytest.mark.parametrize("error_type", [KeyboardInterrupt, SystemExit])
def test_an_interrupted_upload_is_aborted(store, monkeypatch, error_type):
    def interrupt_commit(_):
        raise error_type

    monkeypatch.setattr(remote.S3Upload, "commit", interrupt_commit)
    open_uploads = store.list_open_uploads()
    with pytest.raises(error_type), open_output("s3://bucket/out") as stream:
        stream.write(CORPUS)
    assert (store.get_object("out"), store.list_open_uploads()) == (OLD_CONTENT, open_uploads)
