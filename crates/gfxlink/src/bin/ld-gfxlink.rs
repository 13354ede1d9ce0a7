//! `gfxlink link`, under a name that compiler drivers take for a linker.

fn main() -> std::process::ExitCode {
    gfxlink::link_main()
}
