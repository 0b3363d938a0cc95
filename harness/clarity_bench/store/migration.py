"""Manifests of earlier formats, converted as they are read. Their files are never rewritten."""

from typing import Any

from clarity_bench.data.declaration import HELD_OUT
from clarity_bench.plugin.registry import systems
from clarity_bench.plugin.settings import Role

FOLDS_OF_CV = 5


def upgrade(name: str, format: int, manifest: dict[str, Any]) -> dict[str, Any]:
    """`name` is that of the manifest's file. Fits and outputs only gained optional keys."""
    if format == 1 and name == "run.json" and manifest["kind"] == "run":
        return _run_from_1(manifest)
    if format == 1 and name == "system.json" and _local_settings(manifest["system"]):
        return manifest | {"name": manifest["name"].partition("+")[0]}
    return manifest


def _run_from_1(run: dict[str, Any]) -> dict[str, Any]:
    """Format 1 left the division of train to the settings, and had local settings in its names."""
    settings, local = run["settings"], _local_settings(run["system"])
    is_held_out, has_folds = run["split"] in HELD_OUT, settings["folds"] > 1
    is_hidden = (
        is_held_out and not has_folds and (run["split"] == "cv" or not settings["validation"])
    )
    folds = FOLDS_OF_CV if is_hidden and run["split"] == "cv" else settings["folds"]
    return run | {
        "overrides": {k: value for k, value in run["overrides"].items() if k not in local},
        "settings": {k: value for k, value in settings.items() if k not in local},
        "local": {k: value for k, value in run["overrides"].items() if k in local},
        "hidden": is_hidden,
        "selected": is_held_out and not is_hidden,
        "fits": [
            {key: value for key, value in fit.items() if key != "format"}
            | {"fold": number * folds // len(run["fits"])}
            for number, fit in enumerate(run["fits"])
        ],
    }


def _local_settings(system: str) -> set[str]:
    profiles = (p for each in systems() if each.name == system for p in each.profiles.values())
    return {name for profile in profiles for name in profile.names(Role.LOCAL)}
