"""Typed configurations. A profile is one instance; `--set` makes a checked copy."""

from collections.abc import Mapping
from enum import Enum, auto
from types import NoneType
from typing import Annotated, Any, ClassVar, Self, TypeVar, Union, get_args, get_origin

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PositiveInt,
    ValidationError,
)
from pydantic.fields import FieldInfo

from clarity_bench.base.errors import BenchError, explain, unknown
from clarity_bench.base.hardware import Device
from clarity_bench.base.pretrained import identify, pin

HARNESS = "clarity_bench."


class Role(Enum):
    DECODING = auto()
    PLANNING = auto()
    PRETRAINED = auto()
    LOCAL = auto()
    OPERATIONAL = auto()


T = TypeVar("T")
Decoding = Annotated[T, Role.DECODING]
"""A setting that acts after training. Changing it never refits, and `fit` sees its default."""
Local = Annotated[T, Role.DECODING, Role.LOCAL]
"""A decoding setting, such as an address, that is in no name, saved folder or published file."""
Operational = Annotated[T, Role.DECODING, Role.LOCAL, Role.OPERATIONAL]
"""A local setting that can't change a result, such as a time-out. It is in no key either."""
Planning = Annotated[T, Role.PLANNING]
"""A setting that decides which fits there are. Fits that come out the same are shared."""
Pretrained = Annotated[str, Field(min_length=1), Role.PRETRAINED]
"""A Hugging Face model. Its revision, or the contents of its folder, is part of a fit's key."""
Share = Annotated[float, Field(ge=0, lt=1)]
Seed = Annotated[int, Field(ge=0, lt=2**31)]


class Settings(BaseModel):
    """What every system can be told."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    mathematics_version: ClassVar[int | None] = None
    """The version of whatever trains the system besides its own code."""

    tasks: Planning[tuple[str, ...]] = ()
    """The tasks to learn, if not all that the system can."""
    seed: Seed = 42
    """The seed of a fit. Fold k, counted from 1, adds k."""
    seeds: Planning[tuple[Seed, ...]] = ()
    """An ensemble with one fit for each of these, in place of `seed`."""
    folds: Planning[PositiveInt] = 1
    """Above 1, an ensemble with one fit for each fold, validated on that fold."""
    validation: Planning[Share] = 0.0
    """Without folds, the share of train held out for validation."""
    grouped: Planning[bool] = True
    """Keep rows that share an answer on the same side of a fold or validation split."""
    split_seed: Planning[Seed] = 42
    """The seed of the folds and of the validation split."""

    @classmethod
    def names(cls, *roles: Role) -> set[str]:
        """The settings that have one of these roles."""
        return {
            name
            for name, field in cls.model_fields.items()
            if any(role in _marks(field) for role in roles)
        }

    def pretrained_models(self) -> dict[str, str]:
        """The Hugging Face models that are set, by the name of their setting."""
        return {
            name: model for name in self.names(Role.PRETRAINED) if (model := getattr(self, name))
        }

    def override(self, changes: Mapping[str, object]) -> Self:
        """A checked copy. Values may be text, as typed after `--set`."""
        fields = type(self).model_fields
        values = self.model_dump()
        for name, value in changes.items():
            if name not in fields:
                raise unknown("setting", name, fields)
            is_text = isinstance(value, str)
            values[name] = _parse(str(value), fields[name].annotation) if is_text else value
        try:
            return self.model_validate(values)
        except ValidationError as error:
            raise BenchError(f"Bad setting: {explain(error)}.") from error

    def restore(self, stored: Mapping[str, object]) -> Self:
        """The settings of a stored fit, of this profile's class.

        One that was added since gets its default, which keeps the old behaviour.
        """
        local = self.names(Role.LOCAL)
        values = {}
        for name, field in type(self).model_fields.items():
            if name in stored and name not in local:
                values[name] = stored[name]
            elif name in local or field.is_required():
                values[name] = getattr(self, name)
        try:
            return self.model_validate(values)
        except ValidationError as error:
            raise BenchError(
                f"The system no longer takes the settings of this fit: {explain(error)}. Fit again."
            ) from error

    def key_values(self, *left_out: Role) -> dict[str, Any]:
        """What a key holds of the settings without these roles.

        One of the harness's own is left out at the default that the harness gives it, so that
        adding one changes no key.
        """
        aside = self.names(*left_out)
        base = next(each for each in type(self).__mro__ if each.__module__.startswith(HARNESS))
        assert issubclass(base, Settings)
        aside |= {k for k, field in base.model_fields.items() if getattr(self, k) == field.default}
        values = self.model_dump(mode="json", exclude=aside)
        models = self.pretrained_models()
        return values | {name: identify(models[name]) for name in {*models} - self.names(*left_out)}

    def resolved_for(self, device: Device) -> Self:
        """With all that was left open decided: each model is pinned to its revision."""
        models = self.pretrained_models()
        return self.model_copy(update={name: pin(model) for name, model in models.items()})

    def fit_variants(self) -> list[Self]:
        """The settings of each fit that one fold and one seed need."""
        return [self]

    def of_fit(self, position: int, seed: int) -> Self:
        """Those of a run's fit at this position: its seeds follow each other for each variant."""
        variants, seeds = self.fit_variants(), len(set(self.seeds)) or 1
        return variants[position // seeds % len(variants)].model_copy(update={"seed": seed})

    def is_rounded(self) -> bool:
        """Whether the outputs are computed with so few digits that they differ between devices."""
        return False

    def differences(self, base: "Settings") -> dict[str, Any]:
        before = base.model_dump(mode="json")
        after = self.model_dump(mode="json")
        return {name: after[name] for name in sorted(after) if after[name] != before[name]}


def _marks(field: FieldInfo) -> list[object]:
    """What a field is annotated with, also as in `Pretrained | None`."""
    members = get_args(field.annotation) if get_origin(field.annotation) is Union else ()
    return [*field.metadata, *(mark for each in members for mark in get_args(each)[1:])]


def _parse(text: str, annotation: object) -> object:
    if get_origin(annotation) is tuple:
        text = "" if text.lower() == "none" else text
        return [part.strip() for part in text.strip("[]()").split(",") if part.strip()]
    if NoneType in get_args(annotation) and text.lower() in ("none", "null"):
        return None
    return text


def as_typed(value: object) -> str:
    """A value as it is typed after `--set`."""
    if isinstance(value, list | tuple):
        return ",".join(map(as_typed, value)) or "none"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)
