"""A report as one self-contained HTML file."""

import re
from base64 import b64encode
from collections.abc import Iterable
from itertools import groupby
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from clarity_bench.report.render.tables import Figure, Table, number


def page(title: str, sections: Iterable[Table | Figure], viewer: dict[str, Any] | None) -> str:
    environment = Environment(
        loader=PackageLoader("clarity_bench.report.render"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": number,
        "base64": lambda data: b64encode(data).decode(),
        "pieces": re.compile(r"(?=\+)").split,  # where a long name may break
    }
    groups = groupby(sections, lambda section: isinstance(section, Figure))
    return environment.get_template("page.html").render(
        title=title,
        groups=[(are_figures, list(group)) for are_figures, group in groups],
        viewer=viewer,
    )
