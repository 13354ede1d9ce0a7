"""The way into the native module, and back."""

import json
import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias, TypeVar

from . import _native
from ._records import read
from .errors import LinkError, Remark
from .results import Diagnostic, LinkResult

T = TypeVar("T")

Bytes: TypeAlias = bytes | bytearray | memoryview | LinkResult
Input: TypeAlias = str | os.PathLike[str] | Bytes
"""A path, or what a file would hold."""
Inputs: TypeAlias = Input | Iterable[Input] | Mapping[str, Bytes]
"""One input or several. A mapping gives bytes the names that messages use for them."""

Source: TypeAlias = str | tuple[str, bytes]


def source(value: Input, name: str) -> Source:
    if isinstance(value, bytes | bytearray | memoryview | LinkResult):
        return name, bytes(value)
    if not isinstance(value, str | os.PathLike):
        raise TypeError(f"an input is a path, bytes or a LinkResult, not {type(value).__name__}")
    path = os.fsdecode(value)
    # To the program that name is standard input.
    return "./-" if path == "-" else path


def sources(inputs: Inputs) -> list[Source]:
    if isinstance(inputs, Mapping):
        return [source(value, name) for name, value in inputs.items()]
    if isinstance(inputs, str | bytes | bytearray | memoryview) or not isinstance(inputs, Iterable):
        return [source(inputs, "<input>")]
    return [source(value, f"<input {index}>") for index, value in enumerate(inputs)]


def listed(words: str | Iterable[str]) -> list[str]:
    return [words] if isinstance(words, str) else list(words)


def call(function: Callable[..., T], *args: Any) -> T:
    try:
        return function(*args)
    except _native.Panic as panic:
        message = f"a bug in gfxlink: {panic}"
        raise LinkError(message, [Diagnostic("error", "internal", None, message)]) from None


def unpack(kind: type[T], text: str) -> tuple[T, list[Diagnostic]]:
    """The result and the diagnostics in a job's answer, unless it has failed."""
    answer = json.loads(text)
    diagnostics = read(list[Diagnostic], answer["diagnostics"])
    result: Any = answer["result"] and read(kind, answer["result"])
    if errors := [it for it in diagnostics if it.severity == "error"]:
        # Whoever shows an exception labels its first line.
        rest = diagnostics[diagnostics.index(errors[0]) + 1 :]
        raise LinkError("\n".join([errors[0].message, *map(str, rest)]), diagnostics, result)
    return result, diagnostics


def ask(kind: type[T], function: Callable[..., str], *args: Any, **options: Any) -> T:
    """Runs a job whose result has no place for notes, which become warnings."""
    result, diagnostics = unpack(kind, call(function, *args, json.dumps(options)))
    for diagnostic in diagnostics:
        warnings.warn(diagnostic.message, Remark, stacklevel=3)
    return result
