"""Write commands.md from the command line's own help: python docs/commands.py"""

import inspect
from collections import Counter
from pathlib import Path

import click

from clarity_bench.cli import main

PAGE = Path(__file__).with_suffix(".md")
INTRODUCTION = """# Commands

This page holds what `bench COMMAND --help` prints. Don't edit it: `python docs/commands.py` writes
it from the code. Each command is also [one call in Python](running.md#from-python)."""


def commands(parent):
    """The context of each command that does something, in alphabetical order."""
    for name, command in sorted(parent.command.commands.items()):
        context = click.Context(command, parent, name)
        if isinstance(command, click.Group):
            yield from commands(context)
        elif not command.hidden:
            yield context


def table(columns, rows):
    lines = [columns, ["---"] * len(columns), *rows]
    return "\n".join("| " + " | ".join(c.replace("|", "\\|") for c in row) + " |" for row in lines)


def paragraphs(context):
    text = inspect.cleandoc(context.command.help).replace("\b\n", "")
    return [" ".join(part.split()) for part in text.split("\n\n")]


def options(context):
    """The row of each option: its names, and its help."""
    each = (
        p.get_help_record(context) for p in context.command.params if isinstance(p, click.Option)
    )
    return [(f"`{names}`", " ".join(text.split())) for names, text in filter(None, each)]


def section(context, shared):
    usage = " ".join([context.command_path, *context.command.collect_usage_pieces(context)])
    yield from [f"## {context.command_path}", f"```text\n{usage}\n```", *paragraphs(context)]
    rows = options(context)
    if set(shared) <= set(rows):
        rows = [row for row in rows if row not in shared]
        rows.append(("and the [shared options](#shared-options)", ""))
    if rows:
        yield table(["option", "meaning"], rows)


def render():
    contexts = list(commands(click.Context(main, info_name="bench")))
    index = [
        [f"[`{c.command_path}`](#{c.command_path.replace(' ', '-')})", paragraphs(c)[0]]
        for c in contexts
    ]
    uses = Counter(row for context in contexts for row in options(context))
    shared = [row for row, count in uses.items() if count > len(contexts) * 2 / 3]
    parts = [INTRODUCTION, table(["command", "does"], index)]
    parts += ["## Shared options", table(["option", "meaning"], shared)]
    parts += [part for context in contexts for part in section(context, shared)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render(), "utf-8", newline="\n")
