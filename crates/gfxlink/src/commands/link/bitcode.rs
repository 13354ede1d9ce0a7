//! Bitcode inputs.

mod watcher;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::{env, fs};

use gfxlink_abi::magic::is_bitcode;
use gfxlink_codegen::{Compiled, Options, WholeProgram, compile};
use gfxlink_linker::Input;

use super::request::Request;
use crate::failure::{Failure, Outcome};
use crate::{cache_location, output, terminal};
use watcher::Watcher;

/// The flags that matter only when there is bitcode to compile.
#[derive(Default)]
pub(super) struct Flags {
    pub(super) clang: Option<PathBuf>,
    pub(super) cache_dir: Option<PathBuf>,
    pub(super) no_cache: bool,
    pub(super) whole_program: Option<WholeProgram>,
    pub(super) launcher: Option<OsString>,
    pub(super) save_temps: bool,
    /// From `-plugin-opt=mcpu=`.
    pub(super) mcpu: Option<String>,
    /// From `-plugin-opt=-mattr=`, such as `+xnack`.
    pub(super) features: Vec<String>,
    /// From `-plugin-opt=O` or `--lto-O`.
    pub(super) optimization: Option<u8>,
    /// From `--lto-CGO`.
    pub(super) codegen_level: Option<u8>,
    /// From `-mllvm` and `-plugin-opt=-`.
    pub(super) llvm_options: Vec<String>,
}

/// Calls `link` with the inputs, the bitcode among them replaced by objects.
pub(super) fn with_objects<T>(
    request: &Request,
    inputs: Vec<Input<'_>>,
    link: impl FnOnce(&[Input<'_>]) -> Outcome<T>,
) -> Outcome<T> {
    if !inputs.iter().any(|input| is_bitcode(input.bytes())) {
        return link(&inputs);
    }
    let options = options(request)?;
    let watcher = Watcher::start(request.verbose)?;
    let compiled = compile(&inputs, &request.options, &options, &watcher);
    let fell_back = watcher.finish();
    let compiled = compiled.map_err(|error| Failure::Error(error.to_string()))?;

    let talked = compiled.objects().iter().filter(|object| !object.diagnostics.is_empty());
    for object in talked.clone() {
        let text = format!("{}: the compiler says\n{}", object.name, object.diagnostics);
        if object.diagnostics.contains("warning") {
            terminal::warning(text)
        } else {
            terminal::note(text)
        }
    }
    if request.bitcode.save_temps {
        save(&compiled, &request.output)?;
    }
    let warned = fell_back || talked.clone().any(|object| object.diagnostics.contains("warning"));
    if warned && request.fatal_warnings {
        return Err(Failure::Error(
            "compiling gave warnings, and --fatal-warnings makes them errors".into(),
        ));
    }
    link(&compiled.link_inputs(&inputs))
}

fn options(request: &Request) -> Outcome<Options> {
    let flags = &request.bitcode;
    let mut options = Options::default();
    options.clang.clone_from(&flags.clang);
    if !flags.no_cache {
        options.cache = cache_location::cache(flags.cache_dir.as_deref())?;
    }
    options.processor = request.options.target.map(|target| target.processor);
    options.features.clone_from(&flags.features);
    // Clang has one level for both the optimiser and the code generator.
    options.level = flags.optimization.or(flags.codegen_level).unwrap_or(options.level);
    options.llvm_options.clone_from(&flags.llvm_options);
    options.launcher =
        flags.launcher.as_deref().map(launcher_words).transpose()?.unwrap_or_default();
    options.whole_program = flags.whole_program.unwrap_or(options.whole_program);
    options.jobs = request.threads;
    options.makeflags = env::var("MAKEFLAGS").ok();
    Ok(options)
}

/// A program's path, a CMake list, or shell words. No shell is run.
fn launcher_words(command: &OsStr) -> Outcome<Vec<OsString>> {
    let bytes = command.as_bytes();
    let is_list = bytes.contains(&b';') && !bytes.iter().any(|byte| b"'\"".contains(byte));
    let words = if Path::new(command).is_file() {
        Some(vec![bytes.to_vec()])
    } else if is_list {
        Some(
            bytes
                .split(|&byte| byte == b';')
                .filter(|word| !word.is_empty())
                .map(Vec::from)
                .collect(),
        )
    } else {
        shlex::bytes::split(bytes.trim_ascii())
    };
    let words = words.ok_or_else(|| Failure::Usage("--launcher: a quote is not closed".into()))?;
    Ok(words.into_iter().map(OsString::from_vec).collect())
}

fn save(compiled: &Compiled, output: &Path) -> Outcome {
    let folder = output.with_added_extension("objects");
    fs::create_dir_all(&folder).map_err(|error| output::cannot_write(&folder, error))?;
    for (number, object) in compiled.objects().iter().enumerate() {
        let stem = Path::new(&object.name).file_stem().unwrap_or_default().to_string_lossy();
        let stem: String = stem.replace(' ', "-").chars().take(60).collect();
        output::write_file(&folder.join(format!("{number}-{stem}.o")), &object.bytes)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::launcher_words;

    #[test]
    fn a_launcher_is_a_cmake_list_or_shell_words() {
        for command in ["env;A=b c;ccache;", "env 'A=b c' ccache", " env\t\"A=b c\"  ccache\r\n"] {
            assert_eq!(launcher_words(command.as_ref()).unwrap(), ["env", "A=b c", "ccache"]);
        }
        assert!(launcher_words("env 'A".as_ref()).is_err());
    }
}
