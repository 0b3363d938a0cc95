import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from clarity_bench.cli import options

if TYPE_CHECKING:
    from clarity_bench import Workspace


@click.command("predict")
@click.argument("run")
@click.argument("file", type=options.FILE, required=False)
@click.option("-o", "--output", type=options.FILE, help="The file to write.  [default: stdout]")
@click.option("--question", help="In place of FILE: one question.")
@click.option("--answer", help="In place of FILE: its answer.")
@click.option("--question-column", help="If FILE has another name for it.")
@click.option("--answer-column", help="If FILE has another name for it.")
@click.option("--prefix", default="predicted", show_default=True, help="Of the added columns.")
@options.force_option
@options.set_option
@options.device_option
@click.option("--format", type=click.Choice(["terminal", "json"]), help="For one pair.")
@options.with_workspace
def command(
    run: str,
    file: Path | None,
    question: str | None,
    answer: str | None,
    format: str | None,
    settings: dict[str, str],
    device: str,
    workspace: "Workspace",
    **arguments: Any,
) -> None:
    """Label your own questions and answers.

    RUN is a run, or a folder from `bench save`. FILE is CSV, TSV, JSON Lines or Parquet.
    """
    from clarity_bench import load, predict
    from clarity_bench.report.render.tables import Table, terminal

    if file and question is None and answer is None and format is None:
        predict(run, file, settings=settings, device=device, workspace=workspace, **arguments)
        return
    if file or question is None or answer is None or arguments["output"]:
        raise click.UsageError("Give either FILE (with -o), or --question and --answer.")
    found = load(run, settings=settings, device=device, workspace=workspace).label(question, answer)
    rows = [
        [task, each["label"] or "no valid label", (each["probabilities"] or {}).get(each["label"])]
        for task, each in found.items()
    ]
    table = Table(run, ["task", "label", "probability"], rows)
    click.echo(json.dumps(found) if format == "json" else terminal(table))
