//! A device linker for AMD GPUs, from byte slices to a code object.
