"""Files of tensors whose names end in their checksum, so that any damage shows."""

from collections.abc import Mapping
from pathlib import Path
from uuid import uuid4

from safetensors.torch import save_file
from torch import Tensor

from clarity_bench.base.files import checksum, flush, writing

SUFFIX = ".safetensors"


def write_sealed(
    folder: Path, prefix: str, tensors: Mapping[str, Tensor], metadata: dict[str, str] | None = None
) -> Path:
    """The file appears whole or not at all."""
    draft = folder / f".{uuid4().hex}.draft"
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            save_file(dict(tensors), draft, metadata)
            flush(draft)
            return draft.replace(folder / f"{prefix}-{checksum(draft)}{SUFFIX}")
        finally:
            draft.unlink(missing_ok=True)


def list_sealed(folder: Path) -> list[Path]:
    """In the order of their prefixes."""
    return sorted(folder.glob(f"*-*{SUFFIX}"))


def is_whole(path: Path) -> bool:
    return path.is_file() and path.stem.endswith(f"-{checksum(path)}")
