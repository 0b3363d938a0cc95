import json
from pathlib import Path
from typing import Any

import click

from clarity_bench.base.notices import printable
from clarity_bench.cli import options


@click.command("export")
@click.argument("run")
@click.option("--task", required=True, help="Each task has its own submission.")
@click.option("-o", "--output", type=options.FILE, required=True, help="The zip to write.")
@click.option("--split", default="test", show_default=True, help="The split to submit.")
@options.force_option
@options.device_option
@click.option("--format", type=click.Choice(["terminal", "json"]), default="terminal")
@options.with_workspace
def command(run: str, task: str, output: Path, format: str, **arguments: Any) -> None:
    """Write a submission. RUN is an id, a unique prefix of one, or a name."""
    from clarity_bench import export

    with options.working():
        exported = export(run, task, output, **arguments)
    items, split = len(exported.items.ids), exported.record.split
    if format == "json":
        facts = {"run": exported.id, "task": task, "split": split, "items": items}
        click.echo(json.dumps(facts | {"file": str(output)}))
    else:
        click.echo(printable(f"{output}: {items} {task} labels of {exported.name} for {split}."))
