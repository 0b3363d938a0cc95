"""New plugins: the scaffold, the contract check, and benchmarks that come with a package."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import clarity_bench as cb
from helpers import ROOT, plugin


@pytest.mark.parametrize("neural", [False, True], ids=["plain", "neural"])
def test_a_new_package_installs_and_passes_its_own_tests(bench, tmp_path, neural):
    bench("plugin", "new", "my-system", *["--neural"] * neural)
    sources = [path.read_text() for path in Path("my-system/src").rglob("*.py")]
    tutorial = re.findall("```python\n(.*?)```", (ROOT / "docs/plugins.md").read_text(), re.DOTALL)
    assert len(sources) == 2
    assert set(sources) <= set(tutorial)
    assert "".join(sources).count("\n") < 60

    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    install = "pip", "install", "--no-deps", "--target", "site", "./my-system"
    for words in (install, ("pytest", "-q", "my-system")):  # it checks and runs the system
        command = [sys.executable, "-m", *words]
        result = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
    assert "2 passed" in result.stdout


@pytest.mark.parametrize("name", ["../up", "My System", "9", "tfidf", "taken"])
def test_a_bad_or_taken_name_writes_nothing(bench, name):
    Path("taken").mkdir()
    Path("taken/mine").touch()
    assert bench.refusal("plugin", "new", name).startswith("Error")
    assert sorted(map(str, Path().rglob("*"))) == ["taken", "taken/mine"]


@pytest.mark.parametrize(
    "name", [s.name for s in cb.systems() if s.name not in ("llm-prompt", "lora")]
)
def test_each_built_in_system_keeps_the_contract(bench, tiny, tiny_nli, name):
    settings = {} if name in ("majority", "tfidf") else tiny_nli if "nli" in name else tiny
    settings = {key: value for key, value in settings.items() if key != "stride" or "chunk" in name}
    words = [f"--set={key}={value}" for key, value in settings.items()]
    assert bench("plugin", "check", name, *words).stdout.count("ok: ") == 5


def predicting(expression):
    return (
        f"def predict(self, x): return {{t: {expression} for t, p in super().predict(x).items()}}"
    )


FAULTS = {
    "valid labels": predicting("2 * p"),
    "the same result": """def fit(self, *parts):
        super().fit(*parts)
        self.priors = {t: np.random.dirichlet(p + 1) for t, p in self.priors.items()}""",
    "save and load.*is a pickle": """def save(self, folder):
        super().save(folder)
        (folder / "state").write_bytes(__import__("pickle").dumps(self.priors))""",
    "save and load.*after loading": """def load(self, folder):
        super().load(folder)
        self.priors = {t: p[::-1] for t, p in self.priors.items()}""",
    "independence.*alone": predicting("p if len(x) > 1 else p[:, ::-1]"),
    "independence.*reverse": predicting("np.array([np.roll(r, n) for n, r in enumerate(p)])"),
    "empty.*IndexError.*faulty.py, line 7": predicting("[e.answer[0] for e in x] and p"),
}


@pytest.mark.parametrize("message", FAULTS)
def test_each_check_finds_its_fault(install, message):
    install("faulty", plugin("faulty", FAULTS[message]))
    with pytest.raises(cb.BenchError, match=message) as caught:
        cb.check_system("faulty")
    assert str(caught.value).count("\n") == 1


BRINGS = """
from pathlib import Path
import clarity_bench as cb

@cb.hookimpl
def bench_benchmarks():
    return [Path({path!r})]
"""


def test_a_plugin_adds_a_benchmark(bench, own, install, tmp_path):
    install("brings", BRINGS.format(path=str(Path("benchmarks.toml").rename("a.toml").resolve())))
    words = "run", "--system", "majority", "--benchmark"
    assert bench.json(*words, "own")["items"] == 30
    install("rival", BRINGS.format(path=str(tmp_path / "a.toml")))
    assert all(package in bench.refusal(*words, "own") for package in ("brings", "rival"))
    Path("a.toml").write_text("[broken")
    assert "Skipping benchmarks of brings" in bench(*words, "sample").stderr
