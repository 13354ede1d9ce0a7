"""A device linker for AMD GPUs, and a toolbox for kernel metadata.

    result = gfxlink.link(["main.o", generated_bytes])
    for kernel in gfxlink.kernels(result):
        print(gfxlink.demangle(kernel.name), kernel.vgprs, kernel.occupancy)

The classes of all results are in `gfxlink.results`.
"""

from . import results
from ._inspecting import check, diff, kernels, metadata, why
from ._linking import link
from ._native import __version__, demangle
from .errors import LinkError, Remark
from .results import Diagnostic, Kernel, LinkResult

__all__ = [
    "Diagnostic",
    "Kernel",
    "LinkError",
    "LinkResult",
    "Remark",
    "__version__",
    "check",
    "demangle",
    "diff",
    "kernels",
    "link",
    "metadata",
    "results",
    "why",
]
