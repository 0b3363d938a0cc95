"""A record as it may be published: without the user's hosts, folders or keys."""

import re
from collections.abc import Sequence
from typing import Any

from clarity_bench.base.files import digest
from clarity_bench.store.record import Record

_ADDRESS = re.compile(r"\w+://|[/\\]|~[/\\]|\.\.?[/\\]|[A-Za-z]:[/\\]")
"""How a URL or a path starts."""


def public_record(record: Record, members: Sequence[Record] = ()) -> Record:
    """Each address gives way to a digest, so that runs which differ in one keep distinct names.

    An ensemble's `members` are needed, since its name may hold theirs.
    """
    settings = _without_addresses(record.settings)
    # A folder may have been typed as a bare name, and only `settings` has its whole path.
    overrides = {
        name: typed if settings.get(name) == record.settings.get(name) else settings[name]
        for name, typed in record.overrides.items()
    }
    changes: dict[str, Any] = {
        "settings": settings,
        "overrides": overrides,
        "local": {},
        "calibration": _without_addresses(record.calibration),
        "fits": _without_addresses(record.fits),
    }
    if record.blend:
        names, system = [member.name for member in members], record.system
        for private, public in sorted(zip(record.blend.names, names, strict=True), reverse=True):
            system = system.replace(private, public)
        changes |= {"system": system, "blend": record.blend.model_copy(update={"names": names})}
    return record.model_copy(update=changes)


def _without_addresses(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_addresses(each) for name, each in value.items()}
    if isinstance(value, list):
        return list(map(_without_addresses, value))
    if isinstance(value, str) and _ADDRESS.match(value):
        return f"local-{digest(value)[:6]}"
    return value
