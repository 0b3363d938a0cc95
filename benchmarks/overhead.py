"""Run a command, and tell how much of its time was not the network's arithmetic.

python benchmarks/overhead.py run --system chunk-maxpool --runs-dir EMPTY_FOLDER
"""

import sys
import time

seconds = {"steps": 0.0, "predictions": 0.0}


def timed(function, name):
    def wrapper(*arguments):
        started = time.perf_counter()
        result = function(*arguments)
        seconds[name] += time.perf_counter() - started
        return result

    return wrapper


def main():
    started = time.perf_counter()  # the imports count as overhead
    from clarity_bench.cli import main as bench
    from clarity_bench.runner.network import Network
    from clarity_bench.runner.training import Trainer

    Trainer.step = timed(Trainer.step, "steps")
    Network.infer = timed(Network.infer, "predictions")
    bench(sys.argv[1:], standalone_mode=False)
    total = time.perf_counter() - started
    for name, each in (seconds | {"all else": total - sum(seconds.values())}).items():
        print(f"{name}: {each:.1f} s, {each / total:.1%}")


if __name__ == "__main__":
    main()
