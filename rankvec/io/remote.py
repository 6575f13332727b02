"""Downloads from URLs, and uploads to S3. Callers wrap the errors with Location.wrap_errors."""

import io
import itertools
from contextlib import suppress
from typing import Any, BinaryIO

lazy import boto3
lazy import smart_open
lazy from smart_open import s3

from rankvec.io.location import HTTP_SCHEMES, S3_SCHEMES, Location

HTTP_TIMEOUT_SECONDS = 300  # for each read, so that a dead connection does not block indefinitely
COMPRESSION_BY_CONTENT_ENCODING = {"identity": None, "gzip": ".gz", "x-gzip": ".gz", "zstd": ".zst"}
S3_PART_BYTES = 1 << 26  # S3 accepts 10,000 parts, which gives 671 GB


def open_download(location: Location) -> tuple[io.BufferedIOBase, str | None]:
    """Returns the body as it is sent, and the compression suffix that its Content-Encoding corresponds to."""
    if location.scheme in S3_SCHEMES:
        return _open_s3_object(location), None
    is_http = location.scheme in HTTP_SCHEMES
    options = {"timeout": HTTP_TIMEOUT_SECONDS} if is_http else {}
    stream: Any = smart_open.open(str(location.url), "rb", compression="disable", transport_params=options)
    encoding = (is_http and stream.response.headers.get("Content-Encoding", "").lower()) or "identity"
    if encoding not in COMPRESSION_BY_CONTENT_ENCODING:
        # Some servers put a character set in this header, so only registered compressions are errors.
        if any(name in encoding for name in ("br", "compress", "deflate", "gzip", "zstd")):
            stream.close()
            raise OSError(f"the server sent the unsupported Content-Encoding {encoding}")
        return stream, None
    return stream, COMPRESSION_BY_CONTENT_ENCODING[encoding]


def _create_s3_client(location: Location) -> tuple[Any, dict[str, Any]]:
    """Returns a client with the URL's credentials, if it has any, and the parsed URL."""
    try:
        create_client = boto3.client
    except ImportError:
        raise OSError('s3:// URLs need the s3 extra: pip install "rankvec[s3]"') from None
    url: dict[str, Any] = dict(s3.parse_uri(str(location.url)))
    client = create_client(
        "s3", aws_access_key_id=url["access_id"], aws_secret_access_key=url["access_secret"]
    )
    return client, url


def _open_s3_object(location: Location) -> io.BufferedIOBase:
    """smart_open resumes an interrupted download. If-Match makes that fail if the object was replaced."""
    client, url = _create_s3_client(location)
    preconditions: dict[str, str] = {}

    def record_etag(parsed: dict[str, Any], **_: object) -> None:
        if "ETag" in parsed:
            preconditions.setdefault("IfMatch", parsed["ETag"])

    client.meta.events.register("after-call.s3.GetObject", record_etag)
    options: dict[str, Any] = {"client": client, "client_kwargs": {"S3.Client.get_object": preconditions}}
    return s3.open(url["bucket_id"], url["key_id"], "rb", url["version_id"], **options)


class S3Upload:
    """A multipart upload. The existing object is unchanged until `commit`."""

    def __init__(self, location: Location) -> None:
        if location.scheme not in S3_SCHEMES:
            raise OSError("s3:// is the only remote scheme for outputs; write a local file and copy it")
        self._client, url = _create_s3_client(location)
        self._request = {"Bucket": url["bucket_id"], "Key": url["key_id"]}
        self._request["UploadId"] = self._client.create_multipart_upload(**self._request)["UploadId"]
        self._parts: list[dict[str, object]] = []
        self._is_committed = False

    def send_file(self, file: BinaryIO) -> None:
        file.seek(0)
        for part_number in itertools.count(1):
            body = file.read(S3_PART_BYTES)
            if not body and self._parts:
                return
            response = self._client.upload_part(**self._request, PartNumber=part_number, Body=body)
            self._parts.append({"PartNumber": part_number, "ETag": response["ETag"]})

    def commit(self) -> None:
        self._client.complete_multipart_upload(**self._request, MultipartUpload={"Parts": self._parts})
        self._is_committed = True

    def close(self) -> None:
        """Aborts the upload unless it is committed."""
        if not self._is_committed:
            with suppress(Exception):  # an unreachable server must not mask the original error
                self._client.abort_multipart_upload(**self._request)
