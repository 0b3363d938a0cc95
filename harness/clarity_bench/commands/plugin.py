"""`bench plugin`: write a working plugin package, or test one against the contract."""

import re
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from string import Template

from clarity_bench.base.errors import BenchError
from clarity_bench.base.files import PathLike, writing
from clarity_bench.base.hardware import cpu
from clarity_bench.plugin.registry import find_system, systems
from clarity_bench.plugin.system import System
from clarity_bench.runner.selection import choose_device
from clarity_bench.runner.settings import NeuralSettings
from clarity_bench.runs.conformance import check_contract
from clarity_bench.runs.plan import check_addressees, make_plan
from clarity_bench.store.workspace import Workspace

TEMPLATES = Path(__file__).parent / "templates"
CHECKED_ROWS = 54


def new_plugin(name: str, *, neural: bool = False, folder: PathLike | None = None) -> Path:
    """Write a package with a small system, and give its folder.

    Args:
        name: The system's name.
        neural: Write a system on the shared runner.
        folder: Where to write it; by default, `name`.
    """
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


def check_system(
    system: str | System,
    *,
    profile: str | None = None,
    settings: Mapping[str, object] | None = None,
    device: str = "auto",
    workspace: Workspace | None = None,
) -> list[str]:
    """Give the names of the checks, or raise a `BenchError` that lists the failed ones.

    Args:
        system: An installed system's name, or a `System`.
        profile: A named configuration; by default, the one for a CPU.
        settings: Changes to the profile. A neural system gets one epoch in fp32 unless they differ.
        device: auto, cpu, cuda, cuda:N or mps.
        workspace: Whose rows to try it on; by default, the sample's.
    """
    system = find_system(system) if isinstance(system, str) else system
    check_addressees(settings or {}, [system])
    profile = system.choose_profile(profile, cpu())
    is_neural = isinstance(system.profiles[profile], NeuralSettings)
    changes = ({"epochs": 1, "precision": "fp32"} if is_neural else {}) | dict(settings or {})
    where = workspace or Workspace("sample"), choose_device(device)
    return check_contract(make_plan(system, profile, changes, *where, CHECKED_ROWS))
