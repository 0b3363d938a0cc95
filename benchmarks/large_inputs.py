"""The time and memory of scoring, comparing and predicting, on made-up data far beyond the task's.

Run it on an idle Linux machine: python benchmarks/large_inputs.py
"""

import csv
import os
import random
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import clarity_bench as cb

DECLARATION = """
[benchmarks.rows{rows}]
tasks = "clarity"
splits.train = {{ file = "308.csv", gold = {{ clarity = ["c"], evasion = ["e1"] }} }}
splits.dev = {{ file = "{rows}.csv", gold = {{ clarity = ["c"], evasion = ["e1", "e2", "e3"] }} }}
"""
SAMPLE = cb.Workspace("sample")
CLARITY, EVASION = (task.labels for task in SAMPLE.benchmark.tasks.values())


def write(path, header, rows):
    with Path(path).open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        writer.writerows(rows)


def measure(title, words, call):
    """Each in a new process. The call's time leaves out the import of its own module."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "clarity_bench", *words.split()]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    assert status == 0, words
    name = call.partition("(")[0]
    timed = (
        f"import time, clarity_bench as cb; {name}; t = time.time(); {call}; print(time.time() - t)"
    )
    result = subprocess.run([sys.executable, "-c", timed], capture_output=True, check=True)
    megabytes = usage.ru_maxrss * 1024 / 1e6
    print(f"| {title} | {seconds:.2f} s | {megabytes:.0f} MB | {float(result.stdout):.2f} s |")


def make_benchmark(rows):
    """About 1.6 rows to an answer, and three annotators, as in CLARITY's dev."""
    made = (
        ["Why?", f"Answer {n * 5 // 8}", random.choice(CLARITY), *random.choices(EVASION, k=3)]
        for n in range(rows)
    )
    write(f"{rows}.csv", ["question", "answer", "c", "e1", "e2", "e3"], made)
    with Path("benchmarks.toml").open("a") as file:
        file.write(DECLARATION.format(rows=rows))


def guess(rows):
    made = ([random.choice(CLARITY), random.choice(EVASION)] for _ in range(rows))
    write("guess.csv", ["a", "b"], made)


def scoring():
    for rows in (308, 100_000, 1_000_000):
        make_benchmark(rows)
        guess(rows)
        where = f"workspace=cb.Workspace('rows{rows}')"
        call = f"cb.score('guess.csv', task='evasion', {where}).figures('evasion')"
        measure(
            f"`score`, {rows:,} rows",
            f"score guess.csv --task evasion --benchmark rows{rows}",
            call,
        )


def comparing():
    names = [f"team{number}" for number in range(20)]
    for name in names:
        guess(308)
        cb.score("guess.csv", name=name, workspace=cb.Workspace("rows308"))
    where = "workspace=cb.Workspace('rows308')"
    measure(
        "`compare`, boards of 20 runs",
        "compare --benchmark rows308",
        f"cb.leaderboard({where}).render()",
    )
    words = f"compare {' '.join(names)} --benchmark rows308"
    measure("`compare`, 190 pairs on 2 tasks", words, f"cb.compare(*{names}, {where}).render()")
    measure(
        "`analyze`, HTML",
        "analyze team0 --benchmark rows308 -o a.html",
        f"cb.analyze('team0', {where}).save('a.html')",
    )


def predicting():
    run = cb.run("tfidf", workspace=SAMPLE)
    for rows in (10_000, 100_000):
        examples = random.choices(SAMPLE.split("train").examples, k=rows)
        write(
            "in.csv",
            ["question", "answer"],
            ([q, f"{a} {n}"] for n, (q, a, _) in enumerate(examples)),
        )
        call = f"cb.predict('{run.id}', 'in.csv', 'out.csv')"
        measure(
            f"`predict` with `tfidf`, {rows:,} rows", f"predict {run.id} in.csv -o out.csv", call
        )


if __name__ == "__main__":
    random.seed(0)
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["BENCH_RUNS_DIR"] = folder
        SAMPLE = cb.Workspace("sample")
        print("| what | command | its memory | Python call |\n|---|--:|--:|--:|")
        scoring()
        comparing()
        predicting()
