"""Helpers for the tests of pages."""

import re
from pathlib import Path

from helpers import edit_rows


def describe(folder, cells_of):
    """Give the benchmark in `folder` the descriptive columns that `cells_of(row number)` has."""
    for split in ("train", "dev", "test"):
        edit_rows(
            folder / f"{split}.jsonl",
            lambda rows: [row.update(cells_of(number)) for number, row in enumerate(rows)],
        )
    declaration = folder.parent / "benchmarks.toml"
    listed = f"columns]\ndescriptive = {list(cells_of(0))}"
    declaration.write_text(declaration.read_text().replace("columns]", listed))


class Visitor:
    """A browser's tab that notes each script error, and each request for more than a page."""

    def __init__(self, browser, folder, **options):
        self.folder = Path(folder).resolve()
        self.page = browser.new_page(**options)
        self.page.set_default_timeout(20_000)
        self.faults = []
        self.page.on("pageerror", lambda error: self.faults.append(error))
        self.page.on("console", lambda message: self.faults.append(message.text))
        self.page.on("request", self._note)

    def _note(self, request):
        if request.resource_type != "document" or not request.url.startswith("file:"):
            self.faults.append(request.url)

    def open(self, address):
        self.page.goto(f"{self.folder.as_uri()}/{address}")
        return self.page

    def listed(self):
        """The ids in the list of items."""
        self.page.evaluate("new Promise(setTimeout)")  # a change of address is told a moment later
        return self.page.eval_on_selector_all(".item", "all => all.map(each => each.dataset.id)")

    def count(self):
        self.listed()
        return int(re.match(r"\d+", self.page.text_content("#count"))[0])

    def leave(self):
        assert self.faults == []
        assert self.page.evaluate("window.hacked") is None
        self.page.close()
