import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

import clarity_bench as cb
from clarity_bench.cli import main
from clarity_bench.plugin import registry
from helpers import ROOT, SAMPLE, make_encoder

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test has its own working folder and store, and finds the plugins anew."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BENCH_RUNS_DIR", str(tmp_path / "store"))
    monkeypatch.setenv("COLUMNS", "80")
    cache = tmp_path.parent / "cache"
    monkeypatch.setattr("clarity_bench.data.parquet_cache.user_cache_path", lambda *_, **__: cache)
    monkeypatch.delenv("BENCH_DATA_DIR", raising=False)
    registry.plugins.cache_clear()


@pytest.fixture
def sample():
    return cb.Workspace("sample")


@pytest.fixture
def own(tmp_path):
    """A user's benchmark, `own`: a copy of the sample that a test may change."""
    shutil.copytree(SAMPLE, tmp_path / "own")
    declared = (ROOT / "benchmarks.toml").read_text()
    start = declared.index("[benchmarks.sample]")
    table = declared[start:].partition("\n#")[0].replace("sample", "own")
    (tmp_path / "benchmarks.toml").write_text(table)
    return tmp_path / "own"


@pytest.fixture
def shared():
    folder = ROOT.parent / "shared"
    if not (folder / "qevasion").is_dir():
        pytest.skip("needs QEvasion and other teams' files in ../shared; they can't be shipped")
    return folder


@pytest.fixture
def real(shared, monkeypatch):
    monkeypatch.setenv("BENCH_DATA_DIR", str(shared / "qevasion"))
    return cb.Workspace()


@pytest.fixture(scope="session")
def encoders(tmp_path_factory):
    """Gives the folder of a tiny random encoder of an architecture."""
    root = tmp_path_factory.mktemp("encoders")

    def get(architecture="roberta"):
        if not (root / architecture).exists():
            make_encoder(architecture, root / architecture)
        return str(root / architecture)

    return get


@pytest.fixture
def tiny(encoders):
    """Settings that make a chunked run take a moment."""
    sizes = {"window": 32, "stride": 32, "epochs": 2}
    return {"encoder": encoders(), **sizes, "learning_rate": 1e-3, "precision": "fp32"}


@pytest.fixture
def tiny_nli(encoders):
    models = {"encoder": encoders(), "nli_model": encoders("nli"), "precision": "fp32"}
    return models | {"max_length": 32, "nli_length": 32, "epochs": 1, "learning_rate": 1e-3}


class Bench:
    """The command line, in this process or in a new one."""

    def __call__(self, *words):
        result = self.invoke(*words)
        assert result.exit_code == 0, result.output
        return result

    def invoke(self, *words):
        return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)

    def json(self, *words):
        return json.loads(self(*words, "--format", "json").stdout)

    def refusal(self, *words):
        result = self.invoke(*words)
        assert result.exit_code != 0
        assert result.stdout == ""
        return result.stderr

    def start(self, *words, **options):
        command = [Path(sys.executable).with_name("bench"), *map(str, words)]
        pipe = subprocess.PIPE
        return subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True, **options)


@pytest.fixture
def bench():
    return Bench()


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs a one-module plugin package, for this process and its children."""
    site = tmp_path / "site"
    site.mkdir()
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    modules = []

    def add(module, source):
        package = module.replace("_", "-")
        info = site / f"{module}-1.0.dist-info"
        info.mkdir(exist_ok=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[clarity_bench]\n{module} = {module}\n")
        (site / f"{module}.py").write_text(source)
        modules.append(module)
        sys.modules.pop(module, None)
        monkeypatch.syspath_prepend(site)  # drops the import system's listing of the folder
        registry.plugins.cache_clear()

    yield add
    for module in modules:
        sys.modules.pop(module, None)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "chrome"])), None)
    if path is None:
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)
