"""References to Hugging Face models: a folder, a hub name, or `name@revision`."""

from pathlib import Path

from clarity_bench.base.errors import BenchError, first_line
from clarity_bench.base.files import checksums, digest


def locate(reference: str) -> tuple[str, str | None]:
    """The name or folder, and the revision, as `from_pretrained` takes them."""
    folder = Path(reference).expanduser()
    if folder.is_dir():
        return str(folder.resolve()), None
    name, _, revision = reference.partition("@")
    return name, revision or None


def pin(reference: str) -> str:
    """A reference that names one commit, or a folder by its full path.

    A model that has been downloaded stays at that commit, so a rerun needs no network and an
    edit of the model's card on the hub costs no refit.
    """
    name, revision = locate(reference)
    if Path(name).is_dir():
        return name
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        config = try_to_load_from_cache(name, "config.json", revision=revision)
        if not isinstance(config, str):
            config = hf_hub_download(name, "config.json", revision=revision)
    except Exception as error:
        raise unavailable(reference, error) from error
    return f"{name}@{Path(config).parent.name}"


def identify(pinned: str) -> str:
    """What a key holds for a pinned reference: the commit, or the contents of the folder."""
    folder = Path(pinned)
    return digest(checksums(folder, folder.iterdir())) if folder.is_dir() else pinned


def unavailable(reference: str, error: Exception) -> BenchError:
    from huggingface_hub.errors import GatedRepoError

    if any(isinstance(each, GatedRepoError) for each in (error, error.__cause__)):
        return BenchError(
            f"The model {reference!r} is gated. Accept its terms at "
            f"https://huggingface.co/{locate(reference)[0]}, then log in with `hf auth login`."
        )
    return BenchError(
        f"Can't load the model {reference!r}: {first_line(error)}. Check its name and your "
        "connection to huggingface.co, or name a folder that holds the model and its tokenizer."
    )
