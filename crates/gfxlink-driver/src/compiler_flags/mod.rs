//! The flags that switch a HIP build to gfxlink, and the files that they name.

mod files;

use std::path::{Path, PathBuf};

use gfxlink_abi::names::printable;
use gfxlink_codegen::clang_version;
use serde::Serialize;

use crate::{Error, Message, Observer, Result};
use files::{FUSE_LD_NAME, Files};

/// The versions of clang from which on these hold.
const NEW_DRIVER_CALLS_LINKER: u32 = 20;
const NEW_DRIVER_IS_DEFAULT: u32 = 23;
const HAS_OBJECT_LINKING: u32 = 23;

/// Which flags are wanted.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The compiler that links the program. Without it, the newest clang on `PATH`.
    pub clang: Option<PathBuf>,
    /// Its offload driver. Without it, that compiler's default.
    pub driver: Option<Driver>,
    /// Let the build system generate code, instead of the link.
    pub objects: bool,
    /// The folder for the files that the flags name. Without it, one in the user's data folder.
    pub folder: Option<PathBuf>,
}

/// One of clang's offload drivers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Driver {
    /// The one that looks for `lld` in a `-B` folder.
    Old,
    /// The one that OpenMP uses.
    New,
}

/// Flags for clang. With serde this is the body of `flags --json`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Flags {
    /// For each compile.
    pub compile: Vec<String>,
    /// For the link.
    pub link: Vec<String>,
}

/// The flags for the `gfxlink` program at this path. It makes the files that they name, and
/// tells the observer of each.
///
/// # Errors
/// If the compiler cannot do what is asked, or a file cannot be made.
pub fn flags(program: &Path, request: &Request, observer: &dyn Observer) -> Result<Flags> {
    let files = Files::of(program, request.folder.as_deref(), observer);
    let version = match clang_version(request.clang.as_deref()) {
        Err(gfxlink_codegen::Error::NoCompiler) => NEW_DRIVER_IS_DEFAULT,
        version => version?,
    };
    let lacks = |what: &str, remedy: &str| {
        Err(Error::Problems(vec![Message::error(
            "compiler",
            format!("clang {version} {what}\nhelp: {remedy}"),
        )]))
    };
    if request.objects && version < HAS_OBJECT_LINKING {
        return lacks(
            "writes no resource records",
            "leave out --objects, or name clang 23 or later with --clang",
        );
    }
    if request.driver == Some(Driver::New) && version < NEW_DRIVER_CALLS_LINKER {
        return lacks(
            "runs LTO inside its new driver",
            "use the old driver, or name a newer clang with --clang",
        );
    }
    let link = if request.driver.map_or(version < NEW_DRIVER_IS_DEFAULT, |it| it == Driver::Old) {
        vec![format!("-B{}", text(&files.folder()?)?)]
    } else {
        let sibling = program.with_file_name("ld-gfxlink");
        let linker = if sibling.is_file() { sibling } else { files.folder()?.join(FUSE_LD_NAME) };
        let path = format!("--ld-path={}", text(&linker)?);
        match version < NEW_DRIVER_IS_DEFAULT {
            true => vec!["-Xlinker".into(), format!("--device-compiler={path}")],
            false => vec!["-Xoffload-compiler".into(), path],
        }
    };
    let header = || {
        files.write(
            "object_linking.h",
            include_str!("object_linking.h"),
            "which each compile includes",
        )
    };
    let compile = if request.objects { object_flags(text(&header()?)?) } else { Vec::new() };
    Ok(Flags { compile, link })
}

fn object_flags(header: &str) -> Vec<String> {
    // CMake drops a flag that it has seen, so the header cannot have an `-Xarch_device` of its own.
    let include = format!("--include={header}");
    ["-fno-offload-lto", "-Xarch_device", "-mllvm=-amdgpu-enable-object-linking", &include]
        .map(Into::into)
        .into()
}

/// The path of a file for `-DCMAKE_PROJECT_INCLUDE`, which finds each link's flags itself.
///
/// # Errors
/// If the file cannot be made.
pub fn cmake_include(
    program: &Path,
    folder: Option<&Path>,
    observer: &dyn Observer,
) -> Result<String> {
    let files = Files::of(program, folder, observer);
    let path = files.write(
        "gfxlink.cmake",
        include_str!("gfxlink.cmake"),
        "which CMake reads whenever it configures the build",
    )?;
    text(&path).map(Into::into)
}

fn text(path: &Path) -> Result<&str> {
    let printable = path.to_str().filter(|text| printable(text) == *text);
    printable.ok_or_else(|| Error::at(path, "this path cannot be printed as a flag"))
}
