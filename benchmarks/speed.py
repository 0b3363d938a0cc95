"""Time the runner beside the published recipe and a well-configured Trainer: `make speed`."""

import argparse
import json
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
import transformers
from tabulate import tabulate

import clarity_bench as cb
from clarity_bench.hardware import choose_device, peak_memory
from clarity_bench.progress import say
from clarity_bench.runner.device import matmul_rate
from clarity_chunked.model import windows
from clarity_chunked.settings import PAPER
from contenders import Configured, Published, Runner

warnings.simplefilter("ignore")
transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

CONTENDERS = {
    "runner": Runner,
    "published": Published,
    "trainer": Configured,
    "compiled": partial(Runner, compile=True),
}


def measure(name, folder, tasks, device, warm_up, split):
    """In a process of its own, so that the peak memory is its own."""
    contender, found = CONTENDERS[name](folder, tasks, device), {}
    for stage in ("train", "predict"):
        # The second warm-up step finds the memory that the optimizer's new state displaced.
        for rows in (warm_up, warm_up, split) if stage == "train" else (warm_up, split):
            started = time.perf_counter()
            getattr(contender, stage)(rows)
            torch.zeros(1, device=device.id).item()  # waits for the device
        found[f"{stage}_examples_per_second"] = len(split) / (time.perf_counter() - started)
    on_gpu = device.kind == "cuda"
    return found | {"peak_memory": torch.cuda.max_memory_allocated() if on_gpu else peak_memory()}


def needed_operations(config, tokenizer, examples):
    """For training one example: no padding, and next to nothing in the last layer."""
    texts = [f"Question: {each.question}\nAnswer: {each.answer}" for each in examples]
    counts = map(len, tokenizer(texts, verbose=False).input_ids)
    spans = [span for count in counts for span in windows(count, PAPER.window, PAPER.stride)]
    tokens, width = np.array([span.stop - span.start for span in spans]), config.hidden_size
    layer = 8 * width**2 + 4 * width * config.intermediate_size + 4 * width * tokens
    forward = tokens * layer * (config.num_hidden_layers - 1)
    return 3 * forward.sum() / len(examples)


def draw(train, count, rng):
    """A row from each of `count` bands of answer length, shuffled: padding decides the ratios."""
    by_length = np.argsort([len(each.answer) for each in train.examples], kind="stable")
    bands = np.array_split(by_length, min(count, len(train)))
    return train.take(rng.permutation([rng.choice(band) for band in bands]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--encoder", help="default: RoBERTa-large on CUDA, else distilroberta-base")
    parser.add_argument("--examples", type=int, help="default: 400 on CUDA, else 32")
    parser.add_argument("--seed", type=int, default=2, help="chooses the examples")
    parser.add_argument("--compile", action="store_true", help="also time the compiled runner")
    parser.add_argument("--benchmark", default="clarity")
    parser.add_argument("--out", type=Path, help="also write JSON to this file")
    options = parser.parse_args()
    device, workspace = choose_device(options.device), cb.Workspace(options.benchmark)
    on_gpu = device.kind == "cuda"
    encoder = options.encoder or (PAPER.encoder if on_gpu else "distilbert/distilroberta-base")
    count = options.examples or (400 if on_gpu else 32)
    train = workspace.split("train")
    rng = np.random.default_rng(options.seed)
    split, warm_up = draw(train, count, rng), draw(train, max(1, count // 8), rng)
    tasks = list(workspace.benchmark.tasks.values())

    config = transformers.AutoConfig.from_pretrained(encoder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(encoder)
    precision = "bf16" if device.fast_bf16 else "fp32"
    results, rates = {}, []
    with TemporaryDirectory() as folder:  # random weights take as long as trained ones
        transformers.AutoModel.from_config(config, dtype=torch.float32).save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        for name in [name for name in CONTENDERS if options.compile or name != "compiled"]:
            say(f"Timing {name}...")
            rates.append(matmul_rate.__wrapped__(device, precision))
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                results[name] = pool.submit(
                    measure, name, folder, tasks, device, warm_up, split
                ).result()
    operations = needed_operations(config, tokenizer, split.examples)
    for found in results.values():
        found["matmul_share"] = operations * found["train_examples_per_second"] / max(rates)

    def speedup(stage, other):
        key = f"{stage}_examples_per_second"
        return results["runner"][key] / results[other][key]

    summary = {
        "hardware": device.name,
        "encoder": encoder,
        "precision": precision,
        "examples": len(split),
        "matmul_gflops": max(rates) / 1e9,
        "train_speedup": speedup("train", "published"),
        "predict_speedup": speedup("predict", "published"),
        "train_speedup_over_trainer": speedup("train", "trainer"),
        "predict_speedup_over_trainer": speedup("predict", "trainer"),
    }
    print(tabulate([{"": name} | found for name, found in results.items()], "keys", floatfmt=".3f"))
    for name, value in summary.items():
        print(f"{name}: {value:.2f}" if isinstance(value, float) else f"{name}: {value}")
    if options.out:
        options.out.write_text(json.dumps(summary | {"contenders": results}, indent=1) + "\n")


if __name__ == "__main__":
    try:
        main()
    except cb.BenchError as error:
        raise SystemExit(f"Error: {error}") from None
