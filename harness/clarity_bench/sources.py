"""A digest of a system's code, found without importing it."""

import ast
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from clarity_bench.errors import BenchError
from clarity_bench.files import checksums, digest
from clarity_bench.registry import systems


def code_digest(model: str) -> str:
    """It covers the package that holds `module:Class`, and what that imports of other systems'
    packages or of the modules that lie beside it. Installed libraries are left out."""
    package = _package(model)
    if package == "__main__" or find_spec(package) is None:
        raise BenchError(
            f"Can't find the source of {model}. Put the class in an importable module."
        )
    plugins = {_package(system.model) for system in systems()}
    names, sums = [package], []
    for name in names:  # it grows on the way
        for root, folder, files in _files(name):
            sums.append(checksums(folder, files))
            holds_libraries = root.name.endswith("-packages") or (root / "numpy").exists()
            for imported in sorted({each for file in files for each in _imports(file)}):
                is_beside = any((root / each).exists() for each in (imported, f"{imported}.py"))
                is_own = is_beside and not holds_libraries and imported != __package__
                if imported not in names and (is_own or imported in plugins):
                    names.append(imported)
    return digest(*sums)


def _package(model: str) -> str:
    return model.partition(":")[0].partition(".")[0]


def _files(package: str) -> Iterator[tuple[Path, Path, list[Path]]]:
    """The folder that it is imported from, its own folder, and its files."""
    spec = find_spec(package)
    if spec and spec.submodule_search_locations is not None:
        for folder in map(Path, spec.submodule_search_locations):
            yield (
                folder.parent,
                folder,
                [p for p in sorted(folder.rglob("*")) if _is_source(p, folder)],
            )
    elif spec and spec.has_location:
        file = Path(str(spec.origin))
        yield file.parent, file.parent, [file]


def _is_source(path: Path, folder: Path) -> bool:
    """Code, or data such as a prompt: not what Python or an editor leaves behind."""
    parts = path.relative_to(folder).parts
    return not any(p.startswith(".") or p.endswith("~") or p == "__pycache__" for p in parts)


def _imports(file: Path) -> Iterator[str]:
    try:
        tree = ast.parse(file.read_bytes() if file.suffix == ".py" else "")
    except (SyntaxError, ValueError, OSError):
        return  # if the file matters, importing it will tell
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]
