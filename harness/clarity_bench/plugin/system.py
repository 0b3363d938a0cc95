"""What a plugin registers: a light description, whose implementation loads on first use."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from clarity_bench.base.errors import BenchError, first_line, unknown
from clarity_bench.base.hardware import Device
from clarity_bench.plugin.search import Space
from clarity_bench.plugin.settings import Settings

if TYPE_CHECKING:
    from clarity_bench.data.declaration import Task
    from clarity_bench.plugin.model import Model


@dataclass(frozen=True)
class System:
    name: str
    summary: str
    model: str
    """Where its subclass of `Model` is, as `module:Class`."""
    profiles: Mapping[str, Settings] = field(default_factory=lambda: {"default": Settings()})
    tasks: tuple[str, ...] | None = None
    """The tasks that it can learn, or None for those of any benchmark."""
    search: Mapping[str, Space] = field(default_factory=dict)
    """For each profile that can be tuned, the settings to vary."""
    gpu_profile: str = "paper"
    """The default on a CUDA GPU. A small or old one takes `base` instead, if that exists."""
    package: str = ""
    """The distribution that offers it; the host fills this in."""
    reads_definitions: bool = False
    """Its tasks then hold their labels' definitions, and rewording one makes a new fit."""

    def as_read(self, tasks: "Iterable[Task]") -> "list[Task]":
        """The tasks as its model gets them: what is in no key must not reach a result."""
        hidden: dict[str, Any] = {} if self.reads_definitions else {"definitions": {}}
        return [task.model_copy(update=hidden) for task in tasks]

    def choose_profile(self, wanted: str | None, device: Device) -> str:
        if wanted is None:
            preferred = ["quick"]
            if device.is_large_gpu:
                preferred = [self.gpu_profile, "base", "quick"]
            elif device.kind == "cuda":
                preferred = ["base", self.gpu_profile, "quick"]
            return next(name for name in (*preferred, *self.profiles) if name in self.profiles)
        if wanted in self.profiles:
            return wanted
        if wanted in ("paper", "base", "quick") and list(self.profiles) == ["default"]:
            return "default"  # so that one command can run a baseline beside a neural system
        raise unknown(f"profile of {self.name}", wanted, self.profiles)

    def restore(self, profile: str | None, stored: Mapping[str, object]) -> Settings:
        """The settings of a fit that was made with this profile, or with one that is gone."""
        return self.profiles.get(profile or "", next(iter(self.profiles.values()))).restore(stored)


def load_model(path: str) -> "type[Model[Any]]":
    try:
        model: type[Model[Any]] = resolve_name(path)
    except BenchError:
        raise
    except Exception as error:
        raise BenchError(
            f"Can't import {path}: {type(error).__name__}: {first_line(error)}. "
            "Mend or reinstall the plugin, or install what it needs."
        ) from error
    return model
