//! The device linker for AMD GPUs, and the toolbox for kernel metadata.

fn main() -> std::process::ExitCode {
    gfxlink::main()
}
