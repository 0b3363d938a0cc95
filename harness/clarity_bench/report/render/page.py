"""A page as one self-contained HTML file."""

import re
from base64 import b64encode
from collections.abc import Iterable
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from clarity_bench.report.render.tables import Figure, Table, number


def render_template(name: str, **context: Any) -> str:
    """A template of templates/. One that extends base.html needs a `title`."""
    return _environment().get_template(name).render(context)


def page(title: str, sections: Iterable[Table | Figure], viewer: dict[str, Any] | None) -> str:
    return render_template("page.html", title=title, sections=sections, viewer=viewer)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("clarity_bench.report.render"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= {
        "number": number,
        "base64": lambda data: b64encode(data).decode(),
        "pieces": lambda text: re.split(r"(?=\+)", str(text)),
        "with_code": _with_code,
    }
    return environment


def _with_code(text: str) -> Markup:
    """What a note has between backticks is set as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))
