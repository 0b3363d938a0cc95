from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from clarity_bench.base.notices import say
from clarity_bench.cli import options

if TYPE_CHECKING:
    from clarity_bench import Workspace


@click.command("predict")
@click.argument("names", nargs=-1, metavar="[RUN] [FILE]")
@click.option(
    "-o", "--output", type=options.FILE, help="A report (.html), or a sheet (.xlsx, .csv)."
)
@click.option("--example", is_flag=True, help="In place of FILE: a fictional press conference.")
@click.option("--question", help="In place of FILE: one question.")
@click.option("--answer", help="In place of FILE: its answer.")
@click.option(
    "--speaker", "speakers", multiple=True, metavar="NAME", help="Who answers; may be repeated."
)
@click.option("--dry-run", is_flag=True, help="Only pair the questions with their answers.")
@click.option("--by", metavar="COLUMN", help="Give the shares of each group, such as speaker.")
@click.option(
    "--sample",
    type=options.FILE,
    help="Correct the shares with your labels in this sheet. A new one gets a random sample.",
)
@click.option("--sample-size", default=50, show_default=True, help="Rows to draw from each group.")
@click.option("--task", help="The one whose labels are counted.  [default: the first]")
@click.option("--question-column", help="If FILE has another name for it.")
@click.option("--answer-column", help="If FILE has another name for it.")
@click.option("--prefix", default="predicted", show_default=True, help="Of the added columns.")
@options.force_option
@options.set_option
@options.device_option
@click.option(
    "--format",
    type=click.Choice(options.FORMATS, case_sensitive=False),
    help="Print the summary so, and no sheet.",
)
@options.with_workspace
def command(
    names: tuple[str, ...],
    example: bool,
    question: str | None,
    answer: str | None,
    dry_run: bool,
    format: str | None,
    workspace: "Workspace",
    **arguments: Any,
) -> None:
    """Label your own questions and answers.

    FILE is a transcript, or a sheet of questions and answers. RUN is a run, or a folder from
    `bench save`; by default, the recommended system, which is fitted once.
    """
    from clarity_bench.commands.predict import label_file, load_or_recommended, pair_questions
    from clarity_bench.data.documents import EXAMPLE
    from clarity_bench.report.one_pair import OnePair

    output, words = arguments["output"], [*names, str(EXAMPLE)] if example else list(names)
    if question is not None or answer is not None:
        if question is None or answer is None or len(names) > 1 or example or output or dry_run:
            raise click.UsageError("Give either FILE, or both --question and --answer without -o.")
        run = next(iter(names), None)
        with options.working():
            fitted = load_or_recommended(run, arguments["settings"], arguments["device"], workspace)
            found = OnePair(fitted.description.name, fitted.label(question, answer))
        click.echo(found.render(format or "terminal"))
        return
    if len(words) not in (1, 2):
        raise click.UsageError("Give one FILE, or --example, or --question and --answer.")
    run, file = words[0] if len(words) == 2 else None, Path(words[-1])
    if dry_run:
        kept = "output", "speakers", "question_column", "answer_column", "force"
        pairing = pair_questions(file, workspace=workspace, **{k: arguments[k] for k in kept})
        click.echo(pairing.render(format or "terminal"))
    else:
        has_result = bool(format or arguments["by"] or arguments["sample"])
        report = label_file(
            file, run=run, print_sheet=not has_result, workspace=workspace, **arguments
        )
        if has_result or report.lists_items:
            click.echo(report.render(format or "terminal"))
        else:
            say(report.summary)
    if output:
        say(f"Wrote {output}.")
