"""A digest of what a system's code does, found without importing it."""

import ast
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from clarity_bench.base.errors import BenchError
from clarity_bench.base.files import checksum, digest
from clarity_bench.plugin.registry import systems
from clarity_bench.plugin.settings import Settings

HARNESS = "clarity_bench"


def code_version(model: str, settings: Settings) -> str:
    """It changes with the system's code, and with the mathematics of what trains it."""
    return digest(code_digest(model), settings.mathematics_version)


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
            trees = {file: _parse(file) for file in files if file.is_file()}
            sums.append({f.relative_to(folder).as_posix(): _meaning(f, trees[f]) for f in trees})
            holds_libraries = root.name.endswith("-packages") or (root / "numpy").exists()
            for imported in sorted({each for tree in trees.values() for each in _imports(tree)}):
                is_beside = any((root / each).exists() for each in (imported, f"{imported}.py"))
                is_own = is_beside and not holds_libraries and imported != HARNESS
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


def _parse(file: Path) -> ast.Module | None:
    try:
        return ast.parse(file.read_bytes()) if file.suffix == ".py" else None
    except (SyntaxError, ValueError):
        return None  # if the file matters, importing it will tell


def _meaning(file: Path, tree: ast.Module | None) -> object:
    """Code without its comments, docstrings and formatting; of any other file, its checksum."""
    if tree is None:
        return checksum(file)
    reads_docstrings = b"__doc__" in file.read_bytes()  # such as for a prompt
    return list(_outline(tree, reads_docstrings))


def _outline(tree: ast.AST, keep_docstrings: bool) -> Iterator[object]:
    """Each node, with what its fields hold. Unlike `ast.dump`, it is the same in every Python."""
    waiting = [tree]
    while waiting:
        node = waiting.pop()
        yield type(node).__name__
        for name, value in ast.iter_fields(node):
            parts = value if isinstance(value, list) else [] if value is None else [value]
            parts = [part for part in parts if keep_docstrings or not _does_nothing(part)]
            if parts:
                yield name, [None if isinstance(part, ast.AST) else repr(part) for part in parts]
                waiting += [part for part in parts if isinstance(part, ast.AST)]


def _does_nothing(node: object) -> bool:
    is_bare_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_bare_text or isinstance(node, ast.Pass)


def _imports(tree: ast.Module | None) -> Iterator[str]:
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]
