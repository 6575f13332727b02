"""The data directory, which is read-only, and the work directory, which receives every generated file."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench import MissingDataError
from bench.process import call_in_subprocess


@dataclass(frozen=True)
class Workspace:
    data_directory: Path | None
    work_directory: Path

    def find_data_file(self, *names: str) -> Path:
        """Returns the first of `names` that exists in the data directory."""
        if self.data_directory is None:
            raise MissingDataError(f"it needs a DATA directory with {' or '.join(names)}")
        for name in names:
            if (self.data_directory / name).exists():
                return self.data_directory / name
        raise MissingDataError(f"{self.data_directory} has no {' or '.join(names)}")

    def find_questions(self) -> Path:
        return self.find_data_file("eval/questions-words.txt")

    def ensure_file(self, name: str, write_file: Callable[..., object], *arguments: Any) -> str:
        """Calls `write_file(path, *arguments)` unless the work directory has `name`. Returns `name`."""
        if not (self.work_directory / name).exists():
            temporary_path = self.work_directory / f"{name}.part"
            call_in_subprocess(write_file, temporary_path, *arguments)
            temporary_path.replace(self.work_directory / name)
        return name

    @contextmanager
    def create_temporary_directory(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="temporary-", dir=self.work_directory) as name:
            yield Path(name)
