"""A record as it may be published: without the user's hosts, folders or keys."""

import os
import re
from collections.abc import Sequence
from typing import Any

from clarity_bench.base.files import digest
from clarity_bench.store.record import Record

_ADDRESS = re.compile(r"^(~|\.\.?|[A-Za-z]:)?[/\\]|://|\w:\d{2,5}(/|$)")
"""The start of a path, or a part of a URL."""


def public_record(record: Record, known: Sequence[Record]) -> Record:
    """Each address gives way to a digest, so that runs which differ in one keep distinct names.

    An ensemble's name may hold those of its members, which are looked for among the `known`.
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
        system, names = record.system, []
        members = {
            r.id: public_record(r, known).name for r in known if r.id in record.blend.members
        }
        for key, name in zip(record.blend.members, record.blend.names, strict=True):
            masked = re.sub(r"(?<==)[^+]*[/\\][^+]*", lambda path: _mask(path[0]), name)
            names.append(members.get(key, masked))
        for private, public in sorted(zip(record.blend.names, names, strict=True), reverse=True):
            system = system.replace(private, public)
        changes |= {"system": system, "blend": record.blend.model_copy(update={"names": names})}
    return record.model_copy(update=changes)


def _without_addresses(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_addresses(each) for name, each in value.items()}
    if isinstance(value, list):
        return list(map(_without_addresses, value))
    return _mask(value) if isinstance(value, str) and _is_address(value) else value


def _is_address(text: str) -> bool:
    """A relative path looks like a name on the hub, so it counts only if it exists."""
    return bool(_ADDRESS.search(text) or (re.search(r"[/\\]", text) and os.path.lexists(text)))


def _mask(text: str) -> str:
    return f"local-{digest(text)[:6]}"
