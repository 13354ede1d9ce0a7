"""Dataclasses from JSON, by their annotations."""

import dataclasses
import functools
from collections.abc import Callable
from types import NoneType, UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

T = TypeVar("T")
Reader = Callable[[Any], Any]


def read(kind: type[T], data: Any) -> T:
    """`data` as an instance of `kind`: a dataclass, or a list of them."""
    reader = _reader(kind)  # type: ignore[arg-type]
    result: T = reader(data) if reader else data
    return result


@functools.cache
def _reader(kind: Any) -> Reader | None:
    """None where JSON's own value will do."""
    if dataclasses.is_dataclass(kind):
        return _record_reader(kind)
    if get_origin(kind) is list and (item := _reader(get_args(kind)[0])):
        return lambda values: [item(value) for value in values]
    if get_origin(kind) is UnionType:
        return _reader(next(member for member in get_args(kind) if member is not NoneType))
    return None


def _record_reader(kind: Any) -> Reader:
    hints = get_type_hints(kind)
    # JSON leaves out some keys that have no value.
    absent = dict.fromkeys(hints)
    nested = [(name, reader) for name, hint in hints.items() if (reader := _reader(hint))]

    def read_record(data: dict[str, Any]) -> Any:
        # This is several times as fast as __init__, which counts with 100,000 kernels.
        record = object.__new__(kind)
        fields = record.__dict__
        fields.update(absent)
        fields.update(data)
        for name, reader in nested:
            if fields[name] is not None:
                fields[name] = reader(fields[name])
        return record

    return read_record
