//! Names the shared library's interface, which changes only if old programs would break.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libgfxlink.so.0");
}
