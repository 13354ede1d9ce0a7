"""Looking inside binaries.

Each function does what the command of its name does, and its keywords are that command's flags. It
raises LinkError if an input cannot be read or holds no GPU code.
"""

import os
from collections.abc import Iterable
from typing import TypeAlias

from . import _native
from ._calls import Input, Inputs, ask, listed, source, sources
from .results import CheckResult, DiffResult, Explanation, Kernel, Metadata

Words: TypeAlias = str | Iterable[str]


def kernels(
    inputs: Inputs,
    *,
    target: Words = (),
    name: Words = (),
    workgroup: int | None = None,
    dynamic_lds: int = 0,
    max_inflated: int | None = None,
) -> list[Kernel]:
    """The kernels in code objects, programs, libraries, archives, wheels and folders.

    `target` and `name` are patterns that select some. With `workgroup` or `dynamic_lds`, occupancy
    is that of such a launch.
    """
    return ask(
        list[Kernel],
        _native.kernels,
        sources(inputs),
        targets=listed(target),
        names=listed(name),
        workgroup=workgroup,
        dynamic_lds=dynamic_lds,
        max_inflated=max_inflated,
    )


def why(
    kernel: str,
    inputs: Inputs,
    *,
    target: Words = (),
    workgroup: int | None = None,
    dynamic_lds: int = 0,
    args: Iterable[str | os.PathLike[str]] = (),
    max_inflated: int | None = None,
) -> list[Explanation]:
    """The calls that set each of a kernel's resources: one explanation for each target.

    `kernel` is its name, or a part that no other kernel's has. `inputs` may be those of a link,
    even of one that is refused; `args` are then that link's flags.
    """
    return ask(
        list[Explanation],
        _native.why,
        sources(inputs),
        [os.fsdecode(word) for word in args],
        kernel=kernel,
        targets=listed(target),
        workgroup=workgroup,
        dynamic_lds=dynamic_lds,
        max_inflated=max_inflated,
    )


def check(
    inputs: Inputs,
    *,
    budget: Input | None = None,
    device: Words = (),
    rocm: str | None = None,
    allow: Words = (),
    no_code: bool = False,
    target: Words = (),
    max_inflated: int | None = None,
) -> CheckResult:
    """Looks for faults, broken budgets, and bundles without code for `device`.

    A finding raises nothing: look at `passed`. `budget` is a TOML file, or its bytes.
    """
    return ask(
        CheckResult,
        _native.check,
        sources(inputs),
        None if budget is None else source(budget, "<budget>"),
        devices=listed(device),
        rocm=rocm,
        allow=listed(allow),
        no_code=no_code,
        targets=listed(target),
        max_inflated=max_inflated,
    )


def diff(
    old: Input,
    new: Input,
    *,
    strict: bool = False,
    target: Words = (),
    name: Words = (),
    max_inflated: int | None = None,
) -> DiffResult:
    """Compares the kernels of two builds. Either may be saved output of `gfxlink kernels --json`.

    With `strict`, more registers or LDS are a regression even where they cost no wave.
    """
    return ask(
        DiffResult,
        _native.diff,
        source(old, "<old>"),
        source(new, "<new>"),
        strict=strict,
        targets=listed(target),
        names=listed(name),
        max_inflated=max_inflated,
    )


def metadata(
    input: Input,
    *,
    to: str | None = None,
    target: Words = (),
    mcpu: str | None = None,
    max_inflated: int | None = None,
) -> list[Metadata]:
    """Reads and checks the kernel metadata in a binary, in assembly or in YAML.

    `to` converts it to a dialect, such as "v5". `mcpu` is the processor, for text that names none.
    """
    return ask(
        list[Metadata],
        _native.metadata,
        source(input, "<input>"),
        to=to,
        targets=listed(target),
        mcpu=mcpu,
        max_inflated=max_inflated,
    )
