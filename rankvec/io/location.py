"""A path, URL or standard stream, parsed into its identity, its compression and a name without secrets."""

import os
import re
import stat
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
lazy from urllib.parse import unquote

from rankvec.errors import RankvecError, describe_error
from rankvec.io.compression import COMPRESSION_SUFFIXES

STANDARD_STREAM = "-"
STDIN, STDOUT, STDERR = 0, 1, 2
HTTP_SCHEMES = ("http", "https")
S3_SCHEMES = ("s3", "s3a", "s3n")

# urlsplit would leave part of a password in the path if it has an unescaped "/", as S3 secret keys do.
_URL_PATTERN = r"""(?isx)
    (?P<scheme> (?P<s3> s3[an]? ) | [a-z][a-z0-9+.-]{0,30} ) ://
    (?: (?P<credentials>
        [^/?#@:\[]*                                        # the user name or token
        (?: : (?(s3) | (?! \d+ [/?#] ) ) [^@]* )?          # the password, unless it is a port number
        (?: @ [^?#]* )?                                    # the rest of a password that contains "@"
    ) @ )?
    (?P<address> (?(s3) (?: (?! \? \w+ = ) . )* | [^?#]* ) )  # an S3 key may contain "?" and "#"
    (?P<query> .* )
"""


class Location:
    """Exactly one of `path`, `url` and `is_standard_stream` is set. A file:// URL is a local path."""

    def __init__(self, text: str, is_output: bool = False) -> None:
        self.is_output = is_output
        self.is_standard_stream = text == STANDARD_STREAM
        self.path: str | None = None
        self.url: str | None = None  # with its secrets: for transports only
        self.scheme = ""
        self._secrets: list[str] = []
        self.name = redact_url(text)  # for messages
        match = re.match(_URL_PATTERN, text) if "://" in text else None
        if self.is_standard_stream:
            self.name = "standard output" if is_output else "standard input"
        elif match is None:
            self.path = text
        elif match["scheme"].lower() == "file":
            escaped_path = re.sub(r"(?i)^file://(localhost(?=/))?", "", text)
            self.path = os.path.expanduser(unquote(escaped_path, errors="surrogateescape"))
        else:
            self.scheme = match["scheme"].lower()
            self.url = self.scheme + text[len(self.scheme) :]
            credentials = match["credentials"] or ""
            self._secrets = [credentials, *credentials.split(":", 1), match["query"][1:]]
        stem, suffix = os.path.splitext((self.path or self.name).lower())
        self.compression = suffix if suffix in COMPRESSION_SUFFIXES else None
        self.format_suffix = os.path.splitext(stem)[1] if self.compression else suffix

    def __str__(self) -> str:
        return self.name

    def get_status(self) -> os.stat_result | None:
        """Returns the status of the local file or stream, or None if there is none."""
        with suppress(OSError, ValueError):
            if self.is_standard_stream:
                return os.fstat(STDOUT if self.is_output else STDIN)
            if self.path is not None:
                return os.stat(self.path)
        return None

    def is_regular_file(self) -> bool:
        status = self.get_status()
        return status is not None and stat.S_ISREG(status.st_mode)

    def is_uncompressed_file(self) -> bool:
        return self.path is not None and not self.compression and self.is_regular_file()

    def is_null_device(self) -> bool:
        return self.get_identity() == Location(os.devnull).get_identity()

    def get_identity(self) -> Hashable:
        """Returns a value that is equal for all names of one file, through symbolic and hard links too."""
        if status := self.get_status():
            return status.st_dev, status.st_ino
        if self.path is not None:
            directory, file_name = os.path.split(os.path.realpath(self.path))
            return (Location(directory).get_identity(), file_name) if file_name else directory
        return "s3" if self.scheme in S3_SCHEMES else self.scheme, self.name.partition("://")[2]

    def find_output_descriptor(self) -> int | None:
        """Returns the inherited file descriptor that refers to this location, if there is one."""
        if self.is_standard_stream:
            return STDOUT
        path = "/dev/fd/1" if self.path == "/dev/stdout" else self.path
        if match := re.fullmatch(r"/(?:dev|proc/self)/fd/(\d{1,9})", path or ""):
            return int(match[1])
        if (status := self.get_status()) and not self.is_null_device():
            for descriptor in (STDOUT, STDERR):
                with suppress(OSError):
                    if os.path.samestat(status, os.fstat(descriptor)):
                        return descriptor
        return None

    def is_output_stream(self) -> bool:
        """Whether this is a device, pipe or inherited descriptor, which is written and never replaced."""
        status = self.get_status()
        is_special_file = status is not None and not (
            stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)
        )
        return is_special_file or self.find_output_descriptor() is not None

    @contextmanager
    def wrap_errors(self, error_type: type[Exception] = Exception) -> Iterator[None]:
        """Converts an `error_type` exception into the RankvecError "cannot read|write NAME: cause"."""
        try:
            yield
        except RankvecError, MemoryError:
            raise
        except error_type as error:
            if isinstance(error, BrokenPipeError) and self.is_output and self.url is None:
                raise  # the reader has exited, as `head` does, which needs no message
            message = f"cannot {'write' if self.is_output else 'read'} {self}: "
            if self.url is None:
                raise RankvecError(message + describe_error(error)) from error
            # A traceback would print the secrets in a chained exception.
            raise RankvecError(message + self._redact_message(describe_error(error))) from None

    def _redact_message(self, message: str) -> str:
        for secret in filter(None, [*self._secrets, *map(unquote, self._secrets)]):
            message = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", message)
        # A redirect has secrets of its own, and libraries also print a URL's path and query alone.
        return re.sub(r"\?[^\s'\")]+", "", redact_urls(message))


def redact_url(text: str) -> str:
    """Removes the credentials and the query from a URL. Any other text is returned unchanged."""
    return re.sub(_URL_PATTERN, r"\g<scheme>://\g<address>", text) if "://" in text else text


def redact_urls(message: str) -> str:
    """Applies redact_url to each word of a message that a library composed."""
    return " ".join(map(redact_url, message.split()))
