; The mean of each lane's value and its neighbour's, through 1,024 bytes of LDS.
target triple = "amdgcn-amd-amdhsa"

@tile = addrspace(3) global [256 x float] poison

define float @smooth(float %own) convergent noinline {
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %slot = getelementptr float, ptr addrspace(3) @tile, i32 %lane
  store float %own, ptr addrspace(3) %slot
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %next = xor i32 %lane, 1
  %next_slot = getelementptr float, ptr addrspace(3) @tile, i32 %next
  %other = load float, ptr addrspace(3) %next_slot
  %sum = fadd float %own, %other
  %mean = fmul float %sum, 0.5
  ret float %mean
}
