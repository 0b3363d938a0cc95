"""A page as one self-contained HTML file."""

import re
from base64 import b64encode
from collections.abc import Iterable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from markupsafe import Markup, escape

from clarity_bench.report.render.picture import Plot, picture
from clarity_bench.report.render.scale import Scale
from clarity_bench.report.render.tables import Table, number, span

if TYPE_CHECKING:
    from jinja2 import Environment


class Part(NamedTuple):
    """A part of a page: a template in templates/parts/, and what it shows."""

    template: str
    context: Mapping[str, Any]

    def __html__(self) -> str:
        return render_template(f"parts/{self.template}.html", **self.context)


Section = Table | Part


def render_template(name: str, **context: Any) -> str:
    """A template of templates/. One that extends base.html needs a `title`."""
    return _environment().get_template(name).render(context)


def page(title: str, sections: Iterable[Section], menu: Part | None = None) -> str:
    """Only a page of the site has a `menu`."""
    parts = [s if isinstance(s, Part) else Part("table", {"table": s}) for s in sections]
    return render_template("page.html", title=title, parts=parts, menu=menu)


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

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
        "span": span,
        "figure": lambda value, digits=3: "" if value is None else f"{value:.{digits}f}",
        "image": _image,
        "pieces": lambda text: re.split(r"(?=\+)", str(text)),
        "with_code": _with_code,
    }
    environment.globals |= {"Scale": Scale, "zip": zip}
    return environment


def _with_code(text: str) -> Markup:
    """What a note has between backticks is set as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _image(plot: Plot) -> str:
    return f"data:image/svg+xml;base64,{b64encode(picture([plot], 'svg')).decode()}"
