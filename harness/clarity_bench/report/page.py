"""A report as one self-contained HTML file."""

import re
from base64 import b64encode
from itertools import groupby

from jinja2 import Environment, PackageLoader, StrictUndefined

from clarity_bench.report.base import Figure, Report
from clarity_bench.report.tables import number


def page(report: Report) -> str:
    environment = Environment(
        loader=PackageLoader("clarity_bench.report"),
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
    groups = groupby(report.sections(), lambda section: isinstance(section, Figure))
    return environment.get_template("page.html").render(
        title=report.title,
        groups=[(are_figures, list(sections)) for are_figures, sections in groups],
        viewer=report.viewer(),
    )
