"""The options that a user gave, before any default is applied."""

import os
from collections.abc import Collection, Mapping
from dataclasses import fields
from typing import Any, Self, cast

from rankvec.errors import SettingError
from rankvec.settings.config import CONFIG_OPTIONS
from rankvec.settings.files import OUTPUT_OPTIONS, RUN_OPTIONS, OutputFiles, RunFiles
lazy from rankvec.display import find_intended_name, format_flag, format_flag_name

OPTIONS = OUTPUT_OPTIONS | RUN_OPTIONS | CONFIG_OPTIONS
GENSIM_NAMES = {
    "vector_size": "size",
    "epochs": "iter",
    "workers": "threads",
    "sg": "cbow, which is its opposite",
    "ns_exponent": "power",
    "max_final_vocab": "max_vocab",
    "callbacks": "on_epoch",
}


class TrainOptions(frozendict[str, Any]):
    """The given options by name, each valid by itself. A value of None counts as not given."""

    def __new__(cls, values: Mapping[str, Any] = frozendict(), names: Collection[str] = OPTIONS) -> Self:
        """`names` are the options that the caller accepts."""
        for name in values:
            if name not in names:
                intended_name = GENSIM_NAMES.get(name) or find_intended_name(name, names)
                hint = f"; did you mean {intended_name}?" if intended_name else ""
                raise SettingError(f"unknown setting {name}{hint}")
        given = {name: _validate_value(name, value) for name, value in values.items() if value is not None}
        return cast(Self, super().__new__(cls, given))

    def check_combinations(self) -> None:
        """Raises if an option is given without one that it needs, or with one that excludes it."""
        for name, value in self.items():
            option = OPTIONS[name]
            if option.needs_one_of and value != option.default and not self.keys() & option.needs_one_of:
                flag = format_flag(name, value) if option.value_type is bool else format_flag_name(name)
                raise SettingError(f"{flag} needs {format_flag_name(option.needs_one_of[0])}")
            for other_name, reason in option.excluded_by.items():
                if other_name in self:
                    flag, other_flag = format_flag_name(name), format_flag_name(other_name)
                    raise SettingError(
                        f"{other_flag} and {flag} cannot be combined; "
                        f"leave out {flag}, as {other_flag} {reason}"
                    )

    def select_files[Files: (RunFiles, OutputFiles)](self, files_type: type[Files]) -> Files:
        """Returns a `files_type` with the given values, and the defaults of the other fields."""
        names = [files_field.name for files_field in fields(files_type)]
        values: dict[str, Any] = {name: self.get(name, OPTIONS[name].default) for name in names}
        return files_type(**values)


def _validate_value(name: str, value: Any) -> Any:
    option = OPTIONS[name]
    if option.is_path and isinstance(value, bytes | os.PathLike):
        value = os.fsdecode(value)
    if expected := option.find_violation(value):
        raise SettingError(f"{format_flag_name(name)} must be {expected}, not {value}")
    if option.check:
        option.check(value)
    return value
