"""The check for a library that only one of the package's extras installs."""

from importlib.util import find_spec

from rankvec.errors import RankvecError


def require_extra(extra: str, module_name: str, purpose: str) -> None:
    """Raises a RankvecError with the install command if the module `module_name` is not installed."""
    if find_spec(module_name) is None:
        raise RankvecError(f'{purpose} needs {module_name}: pip install "rankvec[{extra}]"')
