"""Links what Triton compiles for AMD GPUs, and compares block sizes in a data frame.

It needs `pip install triton pandas`, and no GPU.
"""

import gfxlink
import pandas
import triton
import triton.language as tl
from triton.backends.amd.compiler import assemble_amdgcn
from triton.backends.compiler import GPUTarget


@triton.jit  # type: ignore[untyped-decorator]
def softmax(out: tl.tensor, rows: tl.tensor, BLOCK: tl.constexpr) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    row = tl.load(rows + at)
    weights = tl.exp(row - tl.max(row, axis=0))
    tl.store(out + at, weights / tl.sum(weights, axis=0))


def build(gpu: str, block: int) -> tuple[gfxlink.LinkResult, triton.compiler.CompiledKernel]:
    """The kernel as gfxlink links it, and as Triton's own copy of lld does."""
    signature = {"out": "*fp32", "rows": "*fp32", "BLOCK": "constexpr"}
    source = triton.compiler.ASTSource(softmax, signature, {"BLOCK": block})
    options = {"enable_fp_fusion": True}
    compiled = triton.compile(source, target=GPUTarget("hip", gpu, 64), options=options)
    return gfxlink.link(assemble_amdgcn(compiled.asm["amdgcn"], gpu, "")), compiled


def main() -> None:
    frames = []
    for block in [1024, 8192, 32768]:
        linked, compiled = build("gfx942", block)
        assert not gfxlink.diff(compiled.asm["hsaco"], linked).changes
        # Triton adds its LDS at launch.
        kernels = gfxlink.kernels(linked, dynamic_lds=compiled.metadata.shared)
        frames.append(pandas.DataFrame(kernels).assign(block=block))
    columns = ["name", "target", "block", "vgprs", "scratch", "occupancy", "limited_by"]
    print(pandas.concat(frames)[columns].to_string(index=False))


if __name__ == "__main__":
    main()
