"""What to say of a cell that isn't a label."""

import re

from clarity_bench.base.errors import unknown
from clarity_bench.data.declaration import Task


def is_label_set(cell: str, task: Task) -> bool:
    """Such as `101000`, `[1, 0, 1]` or `Dodging, General`."""
    parts = [part for part in re.split(r"[,;|+\[\]{}()]", cell) if part.strip()]
    is_mask = re.fullmatch(r"[01]{3,}", re.sub(r"[\s,;\[\]]", "", cell))
    return bool(is_mask) or (len(parts) > 1 and all(task.index(p) is not None for p in parts))


def why_no_label(cell: str, task: Task) -> str:
    cell = cell.strip()[:100]
    if not cell:
        return "The label is empty."
    if is_label_set(cell, task):
        return (
            f"{cell!r} looks like a set of labels. A row has one label for each annotator or "
            "system, by name and in a column of its own: multi-label tasks aren't supported."
        )
    return str(unknown("label", cell, task.labels))
