"""A wheel, and an install from a git URL, work outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import ROOT, sets


def call(*words, **options):
    result = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*")}


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_installed_copy_runs_the_sample(tmp_path, tiny, route):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    pip = sys.executable, "-m", "pip"
    if route == "wheel":
        call(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, source)
        (package,) = tmp_path.glob("*.whl")
    else:
        git = "git", "-C", source, "-c", "user.name=a", "-c", "user.email=a@example.org"
        for words in (["init"], ["add", "."], ["commit", "-m", "All"]):
            call(*git, *words)
        package = f"git+{source.as_uri()}"
    call(*pip, "install", "--no-deps", "--target", site, package)
    shutil.rmtree(source)
    environment = os.environ | {"PYTHONPATH": str(site)}
    where = "from clarity_bench.base.files import BUNDLED; print(BUNDLED)"
    assert call(sys.executable, "-c", where, env=environment).startswith(str(site))
    assert not {"harness", "plugins"} & {path.name for path in site.iterdir()}

    run = "run", "--system", "chunk-maxpool", "--benchmark", "sample", "--profile", "quick"
    result = call(site / "bin" / "bench", *run, *sets(tiny), "--format", "json", env=environment)
    assert json.loads(result)["items"] == 30
    templates = "clarity_bench/report/render/templates"
    assert files_in(site / templates) == files_in(ROOT / "harness" / templates)
    build = site / "bin" / "clarity-bench", "site", "--public", "-o", tmp_path / "pages"
    front = Path(call(*build, env=environment).strip()).read_text()
    assert "TeleAI" in front
    assert "majority@default" in front
