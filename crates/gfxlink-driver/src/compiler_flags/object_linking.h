/* Written by `gfxlink flags --objects`, for the device side of each compile.
 *
 * A file that is compiled alone cannot know its kernels' static LDS, and clang folds the builtin
 * to 0. Dynamic LDS starts where static LDS ends, and the linker supplies that address. */
#if defined(__AMDGCN__) && !defined(__ASSEMBLER__) && !defined(__builtin_amdgcn_groupstaticsize)
#pragma clang system_header

#ifdef __HIP__
extern __attribute__((shared)) char __gfxlink_static_lds_end[];
#else
extern __attribute__((address_space(3))) char __gfxlink_static_lds_end[];
#endif

#define __builtin_amdgcn_groupstaticsize() \
    ((unsigned)(__UINTPTR_TYPE__)(__attribute__((address_space(3))) char *)__gfxlink_static_lds_end)

#endif
