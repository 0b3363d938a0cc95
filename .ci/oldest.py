"""Run a part of the tests with each library at the lower bound that pyproject.toml declares.

Torch stays as it is in .venv: its other releases come as CUDA builds of several gigabytes.
"""

import subprocess
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path

FOLDER = Path(".venv/oldest")
TESTS = ["store", "runner", "pretrained", "scoring", "own_data", "sheets", "docs"]

declared = tomllib.loads(Path("pyproject.toml").read_text())["project"]["dependencies"]
pins = [each.replace(">=", "==") for each in declared if not each.startswith("torch>=")]
venv.create(FOLDER, with_pip=False)
packages = Path(sysconfig.get_path("purelib", vars={"base": FOLDER}))
(packages / "development.pth").write_text(sysconfig.get_path("purelib"))
python = FOLDER / "bin" / "python"
install = [python, "-m", "pip", "install", "--quiet", "--no-compile", "--no-warn-conflicts"]
subprocess.run([*install, *pins, "--editable", "."], check=True)
tests = [f"tests/test_{name}.py" for name in TESTS]
sys.exit(
    subprocess.run([python, "-m", "pytest", "-q", "--disable-plugin-autoload", *tests]).returncode
)
