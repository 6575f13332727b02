"""import-linter reads only Python, so these tests apply its list of layers to the Cython sources."""

import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]
IMPORT_PATTERN = re.compile(r"^\s*(?:from rankvec c?import |(?:from|c?import) rankvec\.)(\w+)", re.MULTILINE)


def read_layers():
    """Returns the index of each top-level module's layer, and whether it may import that layer's modules."""
    (contract,) = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    return {
        name: (index, "|" not in line)
        for index, line in enumerate(contract["layers"])
        for name in re.findall(r"\w+", line)
    }


def find_illegal_imports(importer, source):
    layers = read_layers()
    index, may_import_siblings = layers[importer]
    min_index = index if may_import_siblings else index + 1
    return [
        name for name in IMPORT_PATTERN.findall(source) if name != importer and layers[name][0] < min_index
    ]


def test_an_upward_or_sideways_import_is_detected():
    source = (
        "from rankvec.kernels.random cimport below\nimport rankvec.tasks\nfrom rankvec.io import inputs\n"
    )
    assert find_illegal_imports("corpus", source) == ["kernels", "tasks"]
    assert find_illegal_imports("evaluation", source) == ["tasks"]


def test_cython_imports_point_down_the_layers():
    package = ROOT / "rankvec"
    violations = {
        str(path): find_illegal_imports(Path(path.relative_to(package).parts[0]).stem, path.read_text())
        for pattern in ("*.pyx", "*.pxd", "*.pxi")
        for path in package.rglob(pattern)
    }
    assert violations
    assert {path: names for path, names in violations.items() if names} == {}
