"""Time five folds with three quarters of the layers frozen, beside five full fits.

Each is one whole call of `run` on an empty store, with the states, the saving and the scoring.
"""

import argparse
import time
from tempfile import TemporaryDirectory

import clarity_bench as cb


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--encoder", default="FacebookAI/roberta-base")
    parser.add_argument("--frozen", type=int, default=9)
    parser.add_argument("--rows", type=int, default=80)
    options = parser.parse_args()
    settings = {"encoder": options.encoder, "folds": 5, "epochs": 3}
    seconds = {}
    for frozen in (options.frozen, 0):  # the first also pays for the imports
        with TemporaryDirectory() as store:
            started = time.perf_counter()
            cb.run(
                "first-chunk",
                "cv",
                profile="quick",
                settings=settings | {"window": 256, "frozen_layers": frozen},
                limit=options.rows,
                workspace=cb.Workspace(runs_dir=store),
            )
            seconds[frozen] = time.perf_counter() - started
        print(f"{frozen} frozen layers: {seconds[frozen]:.0f} s")
    print(f"gain: {seconds[0] / seconds[options.frozen]:.2f}")


if __name__ == "__main__":
    main()
