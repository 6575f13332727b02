"""The leading bytes that identify a format, so that detecting it does not import its reader."""

FASTTEXT_MAGIC = (793712314).to_bytes(4, "little")
NUMPY_MAGIC = b"\x93NUMPY"
