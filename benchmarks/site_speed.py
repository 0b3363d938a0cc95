"""How long a site of 50 runs takes to build, to open and to filter, on made-up data.

Run it on an idle machine that has chromium: python benchmarks/site_speed.py [ITEMS ...]
"""

import csv
import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from playwright.sync_api import sync_playwright

import clarity_bench as cb

RUNS = 50
DECLARATION = """
[benchmarks.made]
tasks = "clarity"
columns.descriptive = ["speaker"]
splits.train = { file = "rows.csv", gold = { clarity = ["c"], evasion = ["e1"] } }
splits.dev = { file = "rows.csv", gold = { clarity = ["c"], evasion = ["e1", "e2", "e3"] } }
"""
FILTERS = [{"outcome": "errors"}, {"task": "evasion"}, {"search": "the s"}, {"search": "absent"}]
TIME_FILTER = """(changes) => {
    const started = performance.now();
    for (const [name, value] of Object.entries(changes)) {
        const control = document.getElementById("filters").elements[name];
        control.value = value;
        control.dispatchEvent(new Event("input", { bubbles: true }));
    }
    document.body.offsetHeight; // the layout counts too
    return performance.now() - started;
}"""
rng = np.random.default_rng(0)


def make_benchmark(items):
    """About 1.6 items to an answer of 300 words, and three annotators, as in CLARITY's dev."""
    sample = cb.Workspace("sample")
    clarity, evasion = (task.labels for task in sample.benchmark.tasks.values())
    words = np.array(" ".join(each.answer for each in sample.split("train").examples).split())
    answers = [" ".join(rng.choice(words, rng.integers(600) + 1)) for _ in range(items * 5 // 8)]
    with Path("rows.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["question", "answer", "speaker", "c", "e1", "e2", "e3"])
        for row in range(items):
            answer = row * len(answers) // items
            labels = rng.choice(clarity), *rng.choice(evasion, 3)
            writer.writerow([f"Question {row}?", answers[answer], answer % 4, *labels])
    Path("benchmarks.toml").write_text(DECLARATION)


def commit_guesses():
    """Runs with random probabilities, in the working folder's leaderboards/."""
    workspace = cb.Workspace("made")
    first = cb.run("majority", workspace=workspace)
    runs = []
    for number in range(RUNS):
        drawn = {
            task: rng.dirichlet(np.ones(len(labels)), len(first.items.ids))
            for task, labels in first.record.labels.items()
        }
        predictions = {task: cb.Prediction(p.argmax(axis=1), p) for task, p in drawn.items()}
        names = dict.fromkeys(("id", "system", "recipe"), f"guess{number}")
        record = first.record.model_copy(update=names | {"overlap": 0})
        runs.append(cb.Run(record, replace(first.items, predictions=predictions)))
    cb.publish(*runs, workspace=workspace)
    cb.delete(first.id, workspace=workspace)


def measure(browser):
    started, before = time.perf_counter(), os.times()
    command = [sys.executable, "-m", "clarity_bench", "site", "--benchmark", "made"]
    subprocess.run(command, check=True, capture_output=True)
    found = {"build, s": time.perf_counter() - started}
    found["build, s of CPU"] = sum(os.times()[2:4]) - sum(before[2:4])
    page = browser.new_page()
    for name in ("index.html", "run-guess0-committed.html", "items-dev.html"):
        started = time.perf_counter()
        page.goto(Path("site", name).resolve().as_uri())
        page.evaluate("new Promise(requestAnimationFrame)")
        found[f"open {name}, s"] = time.perf_counter() - started
    found["slowest filter, s"] = max(page.evaluate(TIME_FILTER, each) for each in FILTERS) / 1000
    page.close()
    return {name: round(value, 3) for name, value in found.items()}


if __name__ == "__main__":
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for items in map(int, sys.argv[1:] or (308, 3080)):
            with TemporaryDirectory() as folder, chdir(folder):
                os.environ["BENCH_RUNS_DIR"] = f"{folder}/store"
                make_benchmark(items)
                commit_guesses()
                print(json.dumps({"items": items, **measure(browser)}), flush=True)
