"""What all Estimators share: parameters that a table declares, and models that are stored."""

from collections.abc import Callable
from typing import Any, ClassVar

from pyspark.ml import Model
from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.util import (
    DefaultParamsReadable,
    DefaultParamsReader,
    DefaultParamsWritable,
    DefaultParamsWriter,
)

from minespark.runtime.options import require

TEXT, WHOLE, NUMBER = TypeConverters.toString, TypeConverters.toInt, TypeConverters.toFloat
SWITCH = TypeConverters.toBoolean

# Each parameter's type, its default, the option that it sets, and what it is.
Declared = dict[str, tuple[Any, Any, str | None, str]]
COMMON: Declared = {
    "seed": (WHOLE, 1, None, "the seed of every random draw"),
    "workDir": (TEXT, None, "work_dir", "storage that all executors share, on a cluster"),
}


class TableParams(Params, DefaultParamsWritable):
    """Parameters from a table, whose keys are their stored names.

    `stored_class` is the import path that `pyspark.ml` stores, and imports to load the stage. It
    must stay importable. A subclass without one is stored under its own path.
    """

    declared: ClassVar[Declared]
    _stored_class: ClassVar[str | None]

    def __init_subclass__(cls, stored_class: str | None = None) -> None:
        super().__init_subclass__()
        cls._stored_class = stored_class

    def __init__(self, **values: Any) -> None:
        super().__init__()
        self._setDefault(**{name: about[1] for name, about in self.declared.items()})
        self.setParams(**values)

    def setParams(self, **values: Any) -> Any:  # noqa: N802
        for name in values:
            known = f"It has: {', '.join(self.declared)}."
            require(
                name in self.declared, f"{type(self).__name__} has no parameter {name}. {known}"
            )
        return self._set(**values)

    def write(self) -> DefaultParamsWriter:
        return _Writer(self)

    def _save_to(self, path: str) -> None:
        """Save what the stage holds besides its parameters."""

    def _value(self, name: str) -> Any:
        return self.getOrDefault(name)

    def _options(self) -> dict[str, Any]:
        """Those that have a value, by the job's own names."""
        values = {about[2]: self._value(name) for name, about in self.declared.items()}
        options = {name: value for name, value in values.items() if name and value is not None}
        return {**options, "seed": self._value("seed") % 2**32}


def declaring[P: type[TableParams]](declared: Declared) -> Callable[[P], P]:
    """Give a class these parameters, each with its `getName` and `setName`."""

    def declare(kind: P, name: str) -> None:
        convert, _, _, purpose = declared[name]
        title = name[0].upper() + name[1:]
        setattr(kind, name, Param(Params._dummy(), name, purpose, convert))
        setattr(kind, f"get{title}", lambda self: self._value(name))
        setattr(kind, f"set{title}", lambda self, value: self.setParams(**{name: value}))

    def decorate(kind: P) -> P:
        kind.declared = declared
        for name in declared:
            declare(kind, name)
        return kind

    return decorate


class StoredModel(Model, DefaultParamsReadable[Any]):
    """Saved as MLlib's parameters, and beside them a model in our own format."""

    def _load_from(self, path: str, spark: Any) -> None:
        raise NotImplementedError

    @classmethod
    def read(cls) -> "DefaultParamsReader[Any]":
        return _Reader(cls)


class _Writer(DefaultParamsWriter):
    def saveImpl(self, path: str) -> None:  # noqa: N802
        stage = self.instance
        assert isinstance(stage, TableParams)
        metadata = {"class": stage._stored_class} if stage._stored_class else None
        self.saveMetadata(stage, path, self.sparkSession, metadata)
        stage._save_to(path)


class _Reader(DefaultParamsReader[Any]):
    def load(self, path: str) -> Any:
        model = super().load(path)
        model._load_from(path, self.sparkSession)
        return model
