"""Labels and column names as people type them."""

import re


def normalise_name(text: str) -> str:
    """The name less its case, its spaces and the marks between its words."""
    return re.sub(r"""[\s_/'"*]|(?<=\w)[-\u2010-\u2015]|\.\s*$""", "", text.casefold())
