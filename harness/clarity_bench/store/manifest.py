"""The JSON file that describes a folder, and holds the checksums of the rest."""

import json
from pathlib import Path
from typing import Any

from clarity_bench.base.errors import BenchError, first_line
from clarity_bench.base.files import checksums, digest, flush
from clarity_bench.store.migration import upgrade

FORMAT = 2
Manifest = dict[str, Any]


class Damaged(BenchError):
    def __init__(self, folder: Path, cause: str) -> None:
        self.finding = f"{folder} is damaged: {cause}."
        super().__init__(f"{self.finding} The command that made it will make it again.")


def read_manifest(folder: Path, name: str, *, sealed: bool = True) -> Manifest:
    """A folder's manifest in today's format. If it is `sealed`, it and its files are checked."""
    try:
        manifest: Manifest = dict(json.loads((folder / name).read_bytes()))
        is_newer = manifest["format"] > FORMAT
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise Damaged(folder, f"{name} can't be read ({first_line(error)})") from error
    if is_newer:
        raise BenchError(f"{folder} is from a later version. Upgrade clarity-bench to read it.")
    if sealed and manifest.pop("seal", None) != digest(manifest):
        raise Damaged(folder, f"{name} has changed")
    for file, checksum in manifest.pop("files", {}).items():
        if checksums(folder, [folder / file]) != {file: checksum}:
            raise Damaged(folder, f"{file} is missing or has changed")
    return upgrade(name, manifest.pop("format"), manifest)


def write_manifest(folder: Path, name: str, contents: Manifest) -> None:
    """Seal a folder, and flush all of it to the disk."""
    manifest = {"format": FORMAT, **contents, "files": checksums(folder, sorted(folder.rglob("*")))}
    manifest = json.loads(json.dumps(manifest, default=lambda array: array.tolist()))
    (folder / name).write_text(json.dumps(manifest | {"seal": digest(manifest)}, indent=1) + "\n")
    for path in filter(Path.is_file, folder.rglob("*")):
        flush(path)
