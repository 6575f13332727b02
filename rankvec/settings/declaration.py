"""What the declaration of an option can state, and the validation of a value against it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import field, fields
from types import UnionType
from typing import Any, Literal, NamedTuple, TypeVar, get_args, get_origin

# In `train -update CHECKPOINT`, a "fixed" option must keep the checkpoint's value, an "inherited" option
# keeps it unless it is given, and a "reset" option returns to its default.
type UpdatePolicy = Literal["fixed", "inherited", "reset"]


class Requirement:
    """A condition that the TrainConfig must meet if an option is used. `flags` states it to the user."""

    def __init__(self, flags: str, is_met: Callable[[Any], bool], for_value: str | None = None) -> None:
        self.flags = flags
        self.is_met = is_met
        self.for_value = for_value  # the only value of the option that it applies to, or None for all

    def restrict_to(self, value: str) -> Requirement:
        return Requirement(self.flags, self.is_met, value)


class Option(NamedTuple):
    topic: str  # the section of the help
    help: str
    # A value, or a function of the TrainConfig. It may read any option that is declared earlier or has a
    # constant default; others are None unless given.
    default: Any = None
    default_help: str = ""  # describes a default that is a function or None
    minimum: float | None = None
    exclusive_minimum: float | None = None
    maximum: float | None = None
    check: Callable[[Any], object] | None = None  # raises SettingError for a value that is invalid otherwise
    requires: tuple[Requirement, ...] = ()
    # The option must be given with one of these others. The error message names the first.
    needs_one_of: tuple[str, ...] = ()
    excluded_by: Mapping[str, str] = frozendict()  # the options that it cannot be given with, and the reasons
    unused_value: Any = None  # replaces the default if a requirement is not met; None keeps the default
    implies: Mapping[str, Any] = frozendict()  # replaces the defaults of other options if this one is given
    used_by_wordrank: bool = False
    # A policy, or a function of the checkpoint's TrainConfig and the given options that returns one.
    on_update: UpdatePolicy | Callable[[Any, Mapping[str, Any]], UpdatePolicy] = "inherited"
    # These three are derived from the field's annotation.
    value_type: type = str
    choices: tuple[str, ...] = ()
    is_path: bool = False

    def find_violation(self, value: Any) -> str | None:
        """Returns what `value` must be, or None if it is valid."""
        if self.choices:
            return None if value in self.choices else "one of " + ", ".join(self.choices)
        if self.value_type is str:
            return None if isinstance(value, str) else "a path" if self.is_path else "text"
        if self.value_type is float and not (isinstance(value, int | float) and math.isfinite(value)):
            return "a finite number"
        if self.value_type is not float and not isinstance(value, int):
            return "a whole number"
        if self.minimum is not None and value < self.minimum:
            return f"at least {self.minimum}"
        if self.exclusive_minimum is not None and value <= self.exclusive_minimum:
            return f"above {self.exclusive_minimum}"
        return f"at most {self.maximum}" if self.maximum is not None and value > self.maximum else None

    def find_unmet_requirement(self, value: object, config: object) -> Requirement | None:
        applicable = (requirement for requirement in self.requires if requirement.for_value in (None, value))
        return next((requirement for requirement in applicable if not requirement.is_met(config)), None)


def declare_option(topic: str, help: str, **attributes: Any) -> Any:
    """Returns a dataclass field for an Option. The field has no default, because resolution supplies it."""
    return field(metadata={"option": Option(topic, help, **attributes)})


def collect_options(dataclass_type: Any) -> dict[str, Option]:
    """Returns the option of each field, with its annotated type. A type variable denotes a path."""
    options = {}
    for option_field in fields(dataclass_type):
        annotation: Any = option_field.type
        if isinstance(annotation, UnionType):  # X | None
            annotation = get_args(annotation)[0]
        option: Option = option_field.metadata["option"]
        if get_origin(annotation) is Literal:
            option = option._replace(choices=get_args(annotation))
        elif isinstance(annotation, TypeVar):
            option = option._replace(is_path=True)
        else:
            option = option._replace(value_type=annotation)
        options[option_field.name] = option
    return options
