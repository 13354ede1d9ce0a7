; A kernel that a JIT compiler might generate. It calls into a library that was compiled earlier.
target triple = "amdgcn-amd-amdhsa"

declare float @smooth(float) convergent

define amdgpu_kernel void @filter(ptr addrspace(1) %values) "amdgpu-flat-work-group-size"="1,256" {
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %slot = getelementptr float, ptr addrspace(1) %values, i32 %lane
  %old = load float, ptr addrspace(1) %slot
  %new = call float @smooth(float %old)
  store float %new, ptr addrspace(1) %slot
  ret void
}
