"""Time the runner beside the published recipe, a Trainer and ONNX Runtime: `make speed`."""

import argparse
import json
import logging
import multiprocessing
import os
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
import transformers
from tabulate import tabulate

import clarity_bench as cb
import workload
from clarity_bench.base.errors import first_line
from clarity_bench.base.hardware import peak_memory
from clarity_bench.runner.cost import matmul_rate
from clarity_bench.runner.selection import choose_device
from contenders import Configured, Onnx, Published, Runner

warnings.simplefilter("ignore")
logging.getLogger().setLevel(logging.ERROR)
transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

BOTH, PREDICT = ("train", "predict"), ("predict",)
CONTENDERS = {
    "runner": (Runner, BOTH),
    "published": (Published, BOTH),
    "trainer": (Configured, BOTH),
    "runner-int8": (partial(Runner, int8=True), PREDICT),
    "onnx": (Onnx, PREDICT),
    "onnx-int8": (partial(Onnx, int8=True), PREDICT),
    "compiled": (partial(Runner, compile=True), ("train",)),
}
RATIOS = [
    ("train", "runner", "published"),
    ("train", "runner", "trainer"),
    ("train", "compiled", "runner"),
    ("predict", "runner", "published"),
    ("predict", "runner", "onnx"),
    ("predict", "runner-int8", "onnx-int8"),
]


def measure(name, folder, tasks, device, precision, warm_up, split):
    """Examples a second in each stage, and the peak memory."""
    make, stages = CONTENDERS[name]
    contender, found = make(folder, tasks, device, precision), {}
    for stage in stages:
        # The second warm-up step finds the memory that the optimizer's new state displaced.
        for rows in (warm_up, warm_up, split) if stage == "train" else (warm_up, split):
            started = time.perf_counter()
            getattr(contender, stage)(rows)
            torch.zeros(1, device=device.id).item()  # waits for the device
        found[stage] = len(split) / (time.perf_counter() - started)
    memory = torch.cuda.max_memory_allocated() if device.kind == "cuda" else peak_memory()
    return found | {"peak GB": memory and memory / 1e9}


def measure_apart(arguments, seconds):
    """In a process of its own, so that its memory and its failure are its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        try:
            return pool.submit(measure, *arguments).result(max(0, seconds))
        except Exception as error:
            for process in multiprocessing.active_children():
                process.kill()
            return {"failed": first_line(error)[:100]}


def ratios(results):
    return {
        f"{stage}: {ours} against {theirs}": results[ours][stage] / results[theirs][stage]
        for stage, ours, theirs in RATIOS
        if stage in results.get(ours, ()) and stage in results.get(theirs, ())
    }


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("contenders", nargs="*", help=f"some of {', '.join(CONTENDERS)}")
    add("--device", default="auto", choices=["auto", "cpu", "cuda", "mps"])
    add("--precision", choices=["fp32", "bf16", "fp16"], help="default: the device's quickest")
    add("--size", choices=workload.SIZES, help="default: what suits the device")
    add("--examples", type=int, help="default: 400 on CUDA, else 48")
    add("--seed", type=int, default=11, help="chooses the examples")
    add("--made-up", action="store_true", help="made-up rows, which need no data and no network")
    add("--seconds", type=float, default=3600, help="the time limit for all contenders together")
    add("--out", type=Path, help="write JSON to this file, after each contender")
    options = parser.parse_args()
    if strays := set(options.contenders) - set(CONTENDERS):
        parser.error(f"unknown contender {min(strays)}")
    return options


def main():
    options = parse_options()
    deadline = time.monotonic() + options.seconds
    # With a second GPU in sight, the Trainer would use both.
    os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    device, workspace = choose_device(options.device), cb.Workspace()
    on_gpu, precision = device.kind == "cuda", options.precision or device.precision
    size = options.size or ("large" if device.is_large_gpu else "base" if on_gpu else "distilled")
    usual = ["runner", "published", "trainer"]
    usual += ["runner-int8", "onnx", "onnx-int8"] if device.kind == "cpu" else ["compiled"]
    names = options.contenders or usual
    tasks, rng = list(workspace.benchmark.tasks.values()), np.random.default_rng(options.seed)
    train = workload.made_up_train(tasks, rng) if options.made_up else workspace.split("train")
    count = options.examples or (400 if on_gpu else 48)
    split, warm_up = (workload.draw(train, rows, rng) for rows in (count, max(1, count // 6)))

    summary = {"hardware": device.name, "size": size, "precision": precision, "examples": count}
    results, rate = {}, 0.0
    with TemporaryDirectory() as folder:
        config, tokenizer = workload.save_encoder(size, folder, options.made_up)
        operations = workload.needed_operations(config, tokenizer, split.examples)
        for done, name in enumerate(names):
            cb.say(f"Timing {name}...")
            rate = max(rate, matmul_rate.__wrapped__(device, precision))
            left = deadline - time.monotonic()
            seconds = left if done == len(names) - 1 else left / 2  # so that no one takes it all
            arguments = name, folder, tasks, device, precision, warm_up, split
            results[name] = measure_apart(arguments, seconds)
            summary |= {"matrix GFLOP/s": rate / 1e9, **ratios(results)}
            if "train" in results.get("runner", ()):
                summary["share of the matrix rate"] = operations * results["runner"]["train"] / rate
            if options.out:
                options.out.write_text(json.dumps(summary | {"contenders": results}, indent=1))
    print(
        tabulate([{"examples/s": k} | each for k, each in results.items()], "keys", floatfmt=".2f")
    )
    for name, value in summary.items():
        print(f"{name}: {value:.2f}" if isinstance(value, float) else f"{name}: {value}")


if __name__ == "__main__":
    try:
        main()
    except cb.BenchError as error:
        raise SystemExit(f"Error: {error}") from None
