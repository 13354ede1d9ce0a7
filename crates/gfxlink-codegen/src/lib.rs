//! Compiles AMDGPU bitcode file by file, steered by the whole program and cached.
