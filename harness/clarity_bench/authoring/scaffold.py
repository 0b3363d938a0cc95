"""Write a working plugin package."""

import re
from importlib.util import find_spec
from pathlib import Path
from string import Template

from clarity_bench.errors import BenchError
from clarity_bench.files import writing
from clarity_bench.registry import systems
from clarity_bench.runs.workspace import PathLike

TEMPLATES = Path(__file__).parent / "templates"


def new_plugin(name: str, *, neural: bool = False, folder: PathLike | None = None) -> Path:
    """Give the folder, which is `name` by default."""
    if len(name) > 50 or not re.fullmatch(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*", name):
        raise BenchError(
            f"{name!r} can't name a system. Use up to 50 small letters, digits and hyphens, "
            "as in my-system."
        )
    module = "bench_" + name.replace("-", "_")
    if find_spec(module) or any(system.name == name for system in systems()):
        raise BenchError(f"A system or module called {name!r} is installed. Choose another name.")
    root = Path(folder or name)
    if root.exists() and (not root.is_dir() or any(root.iterdir())):
        raise BenchError(f"{root} exists and isn't an empty folder. Choose another with --folder.")
    kind = "neural" if neural else "plain"
    files = {
        "pyproject.toml": "pyproject",
        f"src/{module}/__init__.py": f"{kind}_init",
        f"src/{module}/model.py": f"{kind}_model",
        f"tests/test_{module}.py": "test",
    }
    with writing(root):
        for path, template in files.items():
            text = Template((TEMPLATES / f"{template}.txt").read_text())
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(text.substitute(name=name, module=module))
    return root
