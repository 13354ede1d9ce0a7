"""Linking."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from . import _native
from ._calls import Inputs, call, sources, unpack
from .errors import LinkError
from .results import LinkedKernel, LinkResult

Word: TypeAlias = str | os.PathLike[str]
Option: TypeAlias = bool | int | Word | Iterable[Word] | None


@dataclass(frozen=True)
class _Linked:
    target: str
    kernels: list[LinkedKernel]


def link(
    inputs: Inputs,
    *,
    target: str | None = None,
    opt_level: int | None = None,
    output: Word | None = None,
    args: Iterable[Word] = (),
    **options: Option,
) -> LinkResult:
    """Links objects, archives and bitcode into a code object, in memory.

    `target`, such as "gfx90a:xnack-", and `opt_level` say how to compile bitcode. `output` also
    writes the code object to that file. Any other keyword is a flag of `gfxlink link`:
    `gc_sections=True` is --gc-sections, `dynamic_stack=4096` is --dynamic-stack=4096, and a list
    repeats the flag. `args` are words of that command line, as they stand.

    Raises LinkError if the link is refused.
    """
    if isinstance(args, str):
        raise TypeError("args is a list of words, not one string")
    given = [os.fsdecode(word) for word in args]
    words = _target_words(target) + _option_words(options) + given
    if opt_level is not None:
        words.append(f"-plugin-opt=O{opt_level}")
    if output is not None:
        output = Path(output).absolute()
        words += ["-o", str(output)]
    is_plain = not given and all(isinstance(value, int | None) for value in options.values())
    code, answer = call(_native.link, words, sources(inputs), is_plain and output is None)
    try:
        linked, warnings = unpack(_Linked, answer)
    except LinkError as error:
        error.partial = error.partial.kernels if error.partial else []
        raise
    if output is not None and output.is_file():
        code = output.read_bytes()
    return LinkResult(code, linked.target, linked.kernels, warnings)


def _target_words(target: str | None) -> list[str]:
    if target is None:
        return []
    processor, *features = target.split(":")
    if not all(it[:-1] in ("xnack", "sramecc") and it[-1] in "+-" for it in features):
        raise ValueError(f"{target!r} is no target; one is written like 'gfx90a:sramecc+:xnack-'")
    settings = [f"-plugin-opt=-mattr={it[-1]}{it[:-1]}" for it in features]
    return [f"-plugin-opt=mcpu={processor}", *settings]


def _option_words(options: Mapping[str, Option]) -> list[str]:
    words = []
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            words.append(flag)
        elif value is False or value is None:
            continue
        elif isinstance(value, int):
            words.append(f"{flag}={value}")
        else:
            values = [value] if isinstance(value, str | os.PathLike) else value
            words += [f"{flag}={os.fsdecode(each)}" for each in values]
    return words
