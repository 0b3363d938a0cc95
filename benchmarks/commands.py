"""Time every command and its Python call, cold and warm, on three sizes of data.

    python benchmarks/commands.py [sample] [clarity] [tenfold] [--only WORD...] [--cpu]

Cold is a first use of the store; warm is the same again. Each command has a new process. A call
has one too, so its cold time includes its imports, and its warm time is the second call there.
The encoder is tiny and random, with a real tokenizer, so that the harness is what is timed.
"""

import argparse
import csv
import os
import shlex
import subprocess
import sys
import time
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import transformers
from tabulate import tabulate

import clarity_bench as cb

transformers.logging.disable_progress_bar()

DECLARATION = """
[benchmarks.tenfold]
tasks = "clarity"
columns.descriptive = ["president"]
splits.train = { file = "train.csv", gold = { clarity = ["clarity"], evasion = ["evasion"] } }
splits.dev = { file = "dev.csv", gold = { clarity = ["clarity"], evasion = ["evasion"] } }
splits.test = { file = "dev.csv" }

[suites.timed]
rows = [{ name = "Majority", system = "majority" }, { name = "Words", system = "tfidf" }]
"""
SMALL = {"encoder": "encoder", "epochs": 1, "batch_size": 64}
SETS = " ".join(f"--set {name}={value}" for name, value in SMALL.items())
NEURAL = "first-chunk@quick+batch_size=64+encoder=encoder+epochs=1"
SEEDED = "majority@default+seed=1", "majority@default+seed=2"
ON_CV = "majority@default+seed=3"
NEEDED = {
    ON_CV: "run --system majority --set seed=3 --split cv",
    "tfidf": "run --system tfidf",
    NEURAL: f"run --system first-chunk --profile quick {SETS}",
    SEEDED[0]: "run --system majority --set seed=1 --seeds 5",
    SEEDED[1]: "run --system majority --set seed=2 --seeds 5",
}
"""What makes the runs that a case names, before it is timed."""
CASES = {
    "`data`": ("data", "cb.describe_data(workspace=w).render()"),
    "`run`, `majority`": ("run --system majority", "cb.run('majority', workspace=w).scores"),
    "`run`, `tfidf`": ("run --system tfidf", "cb.run('tfidf', workspace=w).scores"),
    "`run`, tiny encoder": (
        NEEDED[NEURAL],
        f"cb.run('first-chunk', profile='quick', settings={SMALL}, workspace=w).scores",
    ),
    "`export`": (
        f"export {NEURAL} --task clarity -o OUT.zip",
        f"cb.export('{NEURAL}', 'clarity', 'OUT.zip', workspace=w)",
    ),
    "`predict`": (
        f"predict {NEURAL} in.csv -o OUT.csv",
        f"cb.predict('{NEURAL}', 'in.csv', 'OUT.csv', workspace=w)",
    ),
    "`predict`, a transcript to HTML": (
        f"predict {SEEDED[0]} in.txt -o OUT.html",
        f"cb.label_file('in.txt', 'OUT.html', run='{SEEDED[0]}', workspace=w)",
    ),
    "`save`": (f"save {NEURAL} OUT", f"cb.load('{NEURAL}', workspace=w).save('OUT')"),
    "`score`": (
        "score in.csv --task clarity --column clarity",
        "cb.score('in.csv', task='clarity', column='clarity', workspace=w).figures('clarity')",
    ),
    "`ensemble`": (
        f"ensemble tfidf {NEURAL}",
        f"cb.ensemble('tfidf', '{NEURAL}', workspace=w).figures('clarity')",
    ),
    "`compare`, boards": ("compare", "cb.leaderboard(workspace=w).render()"),
    "`compare`, a pair": (
        f"compare tfidf {NEURAL}",
        f"cb.compare('tfidf', '{NEURAL}', workspace=w).render()",
    ),
    "`compare`, 5 seeds against 5": (
        f"compare {' '.join(SEEDED)}",
        f"cb.compare(*{SEEDED}, workspace=w).render()",
    ),
    "`table`, 2 rows of 5 seeds": (
        f"table {' '.join(SEEDED)} --baseline {SEEDED[0]} --format latex",
        f"cb.table(*{SEEDED}, baseline='{SEEDED[0]}', workspace=w).render('latex')",
    ),
    "`reproduce`, `majority`": (
        f"reproduce {SEEDED[0]}",
        f"cb.reproduce('{SEEDED[0]}', workspace=w).render()",
    ),
    "`analyze`, HTML": (
        f"analyze {NEURAL} -o OUT.html",
        f"cb.analyze('{NEURAL}', workspace=w).save('OUT.html')",
    ),
    "`analyze --by`, on cv": (
        f"analyze {ON_CV} --split cv --by president",
        f"cb.analyze('{ON_CV}', split='cv', by='president', workspace=w).render()",
    ),
    "`site`": ("site -o OUT", "cb.site('OUT', workspace=w)"),
    "`publish`": ("publish tfidf --to OUT", "cb.publish('tfidf', to='OUT', workspace=w)"),
    "`suite`, of stored fits": ("suite timed", "cb.run_suite('timed', workspace=w).render()"),
    "`tune`, a trial of 300 rows": (
        "tune --system tfidf --trials 1 --limit 300",
        "cb.tune('tfidf', trials=1, limit=300, workspace=w).render()",
    ),
    "`runs`": ("runs", "cb.stored_runs(workspace=w)"),
}
WITHOUT_DATA = {
    "`systems`": ("systems", "cb.systems()"),
    "`plugin new`": ("plugin new mine --folder OUT", "cb.new_plugin('mine', folder='OUT')"),
    "`plugin check`": ("plugin check tfidf", "cb.check_system('tfidf')"),
}
CALLER = """
import sys, time
clock = getattr(time, sys.argv[1])
for call in sys.argv[3:]:
    started = clock()
    import clarity_bench as cb
    w = cb.Workspace(sys.argv[2], runs_dir="calls")
    eval(call)
    print(clock() - started)
"""


def write_split(path, workspace, name, copies=1):
    split, tasks = workspace.split(name), workspace.benchmark.tasks
    labels = [[task.labels[index] for index in split.labels(t)] for t, task in tasks.items()]
    presidents = split.descriptive.get("president") or [""] * len(split)
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow([*cb.Example._fields[:3], "president", *tasks])
        for copy in range(copies):
            for each, *rest in zip(split.examples, presidents, *labels, strict=True):
                writer.writerow([each.question, f"{each.answer} {copy}", each.full_question, *rest])


def write_transcript(path, split):
    exchanges = dict.fromkeys((each.full_question, each.answer) for each in split.examples)
    lines = (
        f"{tag}: {' '.join(text.split())}\n"
        for exchange in exchanges
        for tag, text in zip("QA", exchange, strict=True)
    )
    Path(path).write_text("".join(lines), "utf-8")


def write_encoder(folder):
    tokenizer = transformers.AutoTokenizer.from_pretrained(cb.NeuralSettings().encoder)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 1}
    config = transformers.BertConfig(vocab_size=len(tokenizer), num_hidden_layers=1, **sizes)
    transformers.BertModel(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def python(*words, cpu=False):
    """Its seconds and its output."""
    clock = (lambda: sum(os.times()[2:4])) if cpu else time.perf_counter
    started = clock()
    result = subprocess.run([sys.executable, *words], capture_output=True, text=True)
    if result.returncode:
        raise SystemExit(result.stderr)
    return clock() - started, result.stdout


def measure(command, call, benchmark, cpu, options=()):
    def fresh(text):
        return text.replace("OUT", f"out{time.time_ns()}")

    def bench(text, *more):
        return python("-m", "clarity_bench", *shlex.split(text), *options, *more, cpu=cpu)[0]

    for name in NEEDED.keys() & set(command.split()):
        if options and not command.startswith(("run ", "tune ")):
            bench(NEEDED[name])
            bench(NEEDED[name], "--runs-dir", "calls")
    commands = [bench(fresh(command)) for _ in range(2)]
    clock = "process_time" if cpu else "perf_counter"
    calls = python("-c", CALLER, clock, benchmark, fresh(call), fresh(call))[1].split()
    return [*commands, *map(float, calls)]


def report(title, rows):
    columns = [title, "command, cold", "warm", "Python, cold", "warm"]
    print(tabulate(rows, columns, "pipe", floatfmt=".2f"), end="\n\n", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=["sample", "clarity", "tenfold"])
    parser.add_argument("--only", nargs="+", default=[""], help="the rows with one of these words")
    parser.add_argument("--cpu", action="store_true", help="processor time, for a busy machine")
    arguments = parser.parse_args()
    sizes, cpu = arguments.sizes, arguments.cpu

    def chosen(cases):
        return {k: v for k, v in cases.items() if any(word in k for word in arguments.only)}

    real = cb.Workspace() if sizes != ["sample"] else None
    if real and real.data_dir:
        os.environ["BENCH_DATA_DIR"] = str(real.data_dir)
    for size in sizes:
        with TemporaryDirectory() as folder, chdir(folder):
            os.environ["BENCH_RUNS_DIR"] = str(Path(folder, "commands"))
            Path("benchmarks.toml").write_text(DECLARATION)
            write_encoder("encoder")
            for name in ("train", "dev") if size == "tenfold" else ():
                write_split(f"{name}.csv", real, name, copies=10)
            workspace = cb.Workspace(size)
            write_split("in.csv", workspace, "dev")
            write_transcript("in.txt", workspace.split("dev"))
            cases = chosen(CASES)
            if size == "sample":  # it has no column to group by
                cases.pop("`analyze --by`, on cv", None)
            if not workspace.has("test"):
                cases.pop("`export`", None)
            rows = [[k, *measure(*v, size, cpu, ["--benchmark", size])] for k, v in cases.items()]
            if size == "sample":
                rows += [[k, *measure(*v, size, cpu)] for k, v in chosen(WITHOUT_DATA).items()]
            report(f"{size}, in seconds", rows)


if __name__ == "__main__":
    main()
