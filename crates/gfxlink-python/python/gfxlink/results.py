"""What the functions return. The attributes are the keys of the commands' `--json`."""

from dataclasses import dataclass, field
from typing import Any, Literal

Severity = Literal["error", "warning", "note"]


@dataclass(frozen=True)
class Diagnostic:
    """An error, a warning or a note. `cause` names its kind, such as "launch-budget"."""

    severity: Severity
    cause: str
    kernel: str | None
    message: str

    def __str__(self) -> str:
        return f"{self.severity}: {self.message}"


@dataclass(frozen=True)
class LinkedKernel:
    """A kernel of a link, with the needs of all that it can call."""

    name: str
    file: str
    finished: bool
    vgprs: int
    agprs: int
    sgprs: int
    lds: int
    dynamic_lds: bool
    scratch: int
    dynamic_stack: bool
    barriers: int
    wave_size: int
    max_workgroup_size: int
    vgpr_budget: int
    occupancy: int


@dataclass(frozen=True)
class LinkResult:
    """A finished link. `code` is the code object, ready for hipModuleLoadData."""

    code: bytes = field(repr=False)
    target: str
    kernels: list[LinkedKernel]
    warnings: list[Diagnostic]

    def __bytes__(self) -> bytes:
        return self.code


@dataclass(frozen=True)
class NextStep:
    """The smallest change that gives a kernel `waves` waves."""

    waves: int
    fewer_vgprs: int | None
    fewer_sgprs: int | None
    less_lds: int | None
    workgroup: int | None


@dataclass(frozen=True)
class Resources:
    """What a kernel needs, and its occupancy. None is what its file does not tell."""

    name: str
    target: str
    vgprs: int
    agprs: int
    sgprs: int
    lds: int
    dynamic_lds: bool
    scratch: int
    dynamic_stack: bool | None
    vgpr_spills: int | None
    sgpr_spills: int | None
    code_size: int | None
    wave_size: int | None
    cu_mode: bool | None
    workgroup_min: int | None
    workgroup_max: int | None
    occupancy: int | None
    max_occupancy: int | None
    unlinked: bool
    limited_by: list[str]
    next_step: NextStep | None


@dataclass(frozen=True)
class Kernel(Resources):
    """A kernel in a file. `place` is the way to its code object within that."""

    file: str
    place: str
    cannot_launch: str | None


@dataclass(frozen=True)
class SourceLine:
    path: str
    line: int


@dataclass(frozen=True)
class Call:
    """A function in a chain of calls, and how much of the resource it takes itself."""

    function: str
    file: str
    source: SourceLine | None
    own: int
    indirect: bool


@dataclass(frozen=True)
class Peak:
    """The instruction that names the highest register."""

    registers: str
    address: int
    source: SourceLine | None
    inlined: list[str]


@dataclass(frozen=True)
class Demand:
    """The calls that set a resource, and those that would set it next."""

    amount: int
    chain: list[Call]
    next_amount: int
    next_chain: list[Call]
    next_occupancy: int | None
    peak: Peak | None


@dataclass(frozen=True)
class SharedVariable:
    """A `__shared__` variable, as debug information names it."""

    name: str
    size: int
    source: SourceLine | None


@dataclass(frozen=True)
class Inlined:
    """An inlined function, and its share of a kernel's code and spills."""

    function: str
    source: SourceLine | None
    depth: int
    code_size: int
    spills: int


@dataclass(frozen=True)
class Variable:
    """A variable in LDS, or a named barrier."""

    name: str
    kind: str
    address: int
    size: int
    align: int
    user: Call
    members: list[SharedVariable]


@dataclass(frozen=True)
class Why:
    basis: Literal["record", "code"]
    finished: bool
    functions: int
    vgprs: Demand
    agprs: Demand
    sgprs: Demand
    stack: Demand
    unmeasured_frames: list[Call]
    recursion: list[Call]
    dynamic_frame: list[Call]
    reserved_lds: int
    reserved_members: list[SharedVariable]
    variables: list[Variable]
    inlined: list[Inlined]
    unfollowed: list[str]
    debug_info: bool


@dataclass(frozen=True)
class Explanation(Kernel):
    """A kernel, and the reasons for its figures. The last two are set for a link's inputs."""

    why: Why | None
    vgpr_budget: int | None
    refused: bool | None


@dataclass(frozen=True)
class Finding:
    """A fault, or a broken budget. The last three are set where a device lacks code."""

    severity: Severity
    rule: str
    message: str
    file: str
    place: str
    kernel: str | None
    target: str | None
    device: str | None
    targets: list[str] | None
    kernels: list[str] | None


@dataclass(frozen=True)
class Device:
    """How many bundles serve a device, and for each file how many do not."""

    device: str
    assumed: list[str]
    served: int
    from_spirv: int
    files: dict[str, int]


@dataclass(frozen=True)
class Unaudited:
    """A kernel whose instructions could not all be followed."""

    kernel: str
    cause: str
    message: str
    file: str
    place: str
    target: str | None


@dataclass(frozen=True)
class CheckResult:
    """`rocm`, `bundles` and `devices` are set if a device was named."""

    code_objects: int
    kernels: int
    audited: int
    errors: int
    warnings: int
    complete: bool
    findings: list[Finding]
    unaudited: list[Unaudited] | None
    rocm: str | None
    bundles: int | None
    devices: list[Device] | None

    @property
    def passed(self) -> bool:
        return self.complete and self.errors == 0


@dataclass(frozen=True)
class Delta:
    metric: str
    old: int
    new: int


@dataclass(frozen=True)
class Change:
    status: Literal["regressed", "changed", "improved", "added", "removed"]
    name: str
    target: str
    file: str | None
    deltas: list[Delta]
    old: Resources | None
    new: Resources | None


@dataclass(frozen=True)
class DiffResult:
    """The kernels that differ, the worst regression first, and a count of the others."""

    changes: list[Change]
    unchanged: int
    unlinked: bool

    @property
    def regressed(self) -> bool:
        return any(change.status == "regressed" for change in self.changes)


@dataclass(frozen=True)
class Metadata:
    """The kernel metadata of one code object or text: as data, and as YAML in `text`."""

    file: str
    place: str
    target: str | None
    dialect: str
    metadata: Any = field(repr=False)
    text: str = field(repr=False)
