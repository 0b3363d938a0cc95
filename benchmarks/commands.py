"""Time every command and its Python call, cold and warm, on three sizes of data.

    python benchmarks/commands.py [sample] [clarity] [tenfold]

Cold is a first use of the store; warm is the same again. Each command has a new process. A call
has one too, so its cold time includes its imports, and its warm time is the second call there.
The encoder is tiny and random, with a real tokenizer, so that the harness is what is timed.
"""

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
splits.train = { file = "train.csv", gold = { clarity = ["clarity"], evasion = ["evasion"] } }
splits.dev = { file = "dev.csv", gold = { clarity = ["clarity"], evasion = ["evasion"] } }
splits.test = { file = "dev.csv" }

[suites.timed]
rows = [{ name = "Majority", system = "majority" }, { name = "Words", system = "tfidf" }]
"""
SMALL = {"encoder": "encoder", "epochs": 1, "batch_size": 64}
SETS = " ".join(f"--set {name}={value}" for name, value in SMALL.items())
NEURAL = "first-chunk@quick+batch_size=64+encoder=encoder+epochs=1"
CASES = {
    "`data`": ("data", "cb.describe_data(workspace=w).render()"),
    "`run`, `majority`": ("run --system majority", "cb.run('majority', workspace=w).scores"),
    "`run`, `tfidf`": ("run --system tfidf", "cb.run('tfidf', workspace=w).scores"),
    "`run`, tiny encoder": (
        f"run --system first-chunk --profile quick {SETS}",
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
    "`analyze`, HTML": (
        f"analyze {NEURAL} -o OUT.html",
        f"cb.analyze('{NEURAL}', workspace=w).save('OUT.html')",
    ),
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
for call in sys.argv[2:]:
    started = time.perf_counter()
    import clarity_bench as cb
    w = cb.Workspace(sys.argv[1], runs_dir="calls")
    eval(call)
    print(time.perf_counter() - started)
"""


def write_split(path, workspace, name, copies=1):
    split, tasks = workspace.split(name), workspace.benchmark.tasks
    labels = [[task.labels[index] for index in split.labels(t)] for t, task in tasks.items()]
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow([*cb.Example._fields, *tasks])
        for copy in range(copies):
            for (question, answer, turn), *gold in zip(split.examples, *labels, strict=True):
                writer.writerow([question, f"{answer} {copy}", turn, *gold])


def write_encoder(folder):
    tokenizer = transformers.AutoTokenizer.from_pretrained(cb.NeuralSettings().encoder)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 1}
    config = transformers.BertConfig(vocab_size=len(tokenizer), num_hidden_layers=1, **sizes)
    transformers.BertModel(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def python(*words):
    """Its seconds and its output."""
    started = time.perf_counter()
    result = subprocess.run([sys.executable, *words], capture_output=True, text=True)
    if result.returncode:
        raise SystemExit(result.stderr)
    return time.perf_counter() - started, result.stdout


def measure(command, call, benchmark, options=()):
    def fresh(text):
        return text.replace("OUT", f"out{time.time_ns()}")

    commands = [
        python("-m", "clarity_bench", *shlex.split(fresh(command)), *options)[0] for _ in range(2)
    ]
    calls = python("-c", CALLER, benchmark, fresh(call), fresh(call))[1].split()
    return [*commands, *map(float, calls)]


def report(title, rows):
    columns = [title, "command, cold", "warm", "Python, cold", "warm"]
    print(tabulate(rows, columns, "pipe", floatfmt=".2f"), end="\n\n", flush=True)


def main():
    sizes = sys.argv[1:] or ["sample", "clarity", "tenfold"]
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
            cases = {k: v for k, v in CASES.items() if k != "`export`" or workspace.has("test")}
            rows = [[k, *measure(*v, size, ["--benchmark", size])] for k, v in cases.items()]
            if size == "sample":
                rows += [[title, *measure(*case, size)] for title, case in WITHOUT_DATA.items()]
            report(f"{size}, in seconds", rows)


if __name__ == "__main__":
    main()
