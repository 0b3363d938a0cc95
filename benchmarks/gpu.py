"""The CUDA tests, then the speed benchmark, in under ten minutes and without a network.

python benchmarks/gpu.py [FOLDER]    # keeps tests.log and speed.json there, as far as they got
"""

import os
import subprocess
import sys
import time
from pathlib import Path

from clarity_bench import BenchError
from clarity_bench.runner.selection import choose_device

ROOT = Path(__file__).parents[1]
SECONDS, TEST_SECONDS, START_SECONDS = 570, 210, 45


def main(folder="gpu-results"):
    deadline = time.monotonic() + SECONDS
    os.environ["HF_HUB_OFFLINE"] = "1"
    print(choose_device("cuda").name)
    log, figures = Path(folder, "tests.log"), Path(folder, "speed.json")
    log.parent.mkdir(parents=True, exist_ok=True)
    tests = [sys.executable, "-m", "pytest", "-v", "-k", "cuda"]
    tests += [ROOT / "tests" / f"test_{name}.py" for name in ("runner", "precision", "frozen")]
    with log.open("w") as file:
        try:
            passed = subprocess.run(tests, stdout=file, timeout=TEST_SECONDS).returncode == 0
        except subprocess.TimeoutExpired:
            passed = False
    print(f"The tests {'passed' if passed else 'failed, or ran out of time'}: see {log}.")
    seconds = deadline - time.monotonic() - START_SECONDS
    speed = [sys.executable, ROOT / "benchmarks" / "speed.py", "--device", "cuda", "--made-up"]
    timed = subprocess.run([*speed, "--seconds", str(seconds), "--out", figures])
    return timed.returncode or not passed


if __name__ == "__main__":
    try:
        sys.exit(main(*sys.argv[1:]))
    except BenchError as error:
        sys.exit(f"Error: {error}")
