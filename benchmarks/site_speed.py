"""How long a site of 50 runs takes to build, to open and to filter, on made-up data.

It needs chromium: python benchmarks/site_speed.py [ITEMS ...]

Each figure is in seconds, by the clock and of the processor. The browser's processor time is that
of the page's process for opening, and that of its main thread for a filter.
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
from functools import partial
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
FILTERS = [
    {"outcome": "errors"},
    {"task": "evasion"},
    {"against": "guess1-committed"},
    {"search": "the s"},
    {"search": "absent"},
]
APPLY_FILTER = """(changes) => {
    for (const [name, value] of Object.entries(changes)) {
        const control = document.getElementById("filters").elements[name];
        control.value = value;
        control.dispatchEvent(new Event("input", { bubbles: true }));
    }
    document.body.offsetHeight; // the layout counts too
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


def timed(action, processor_time):
    started, before = time.perf_counter(), processor_time()
    action()
    clock = time.perf_counter() - started
    return {"clock": round(clock, 3), "processor": round(processor_time() - before, 3)}


def metric(session, name):
    metrics = session.send("Performance.getMetrics")["metrics"]
    return next(each["value"] for each in metrics if each["name"] == name)


def build():
    command = [sys.executable, "-m", "clarity_bench", "site", "--benchmark", "made"]
    subprocess.run(command, check=True, capture_output=True)


def until_drawn(page, action, argument):
    action(argument)
    page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")


def measure(browser):
    found = {"build": timed(build, lambda: sum(os.times()[2:4]))}
    for name in ("index.html", "run-guess0-committed.html", "items-dev.html"):
        page = browser.new_page()
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable")
        opening = partial(until_drawn, page, page.goto, Path("site", name).resolve().as_uri())
        found[f"open {name}"] = timed(opening, partial(metric, session, "ProcessTime"))
    filtering = partial(until_drawn, page, partial(page.evaluate, APPLY_FILTER))
    thread_time = partial(metric, session, "ThreadTime")
    filters = [timed(partial(filtering, each), thread_time) for each in FILTERS]
    found["slowest filter"] = {key: max(each[key] for each in filters) for key in filters[0]}
    return found


if __name__ == "__main__":
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for items in map(int, sys.argv[1:] or (308, 3080)):
            with TemporaryDirectory() as folder, chdir(folder):
                os.environ["BENCH_RUNS_DIR"] = f"{folder}/store"
                make_benchmark(items)
                commit_guesses()
                print(json.dumps({"items": items, **measure(browser)}), flush=True)
