//! Assembling the metadata directives of any generation, with LLVM's help for instructions.

mod includes;
mod llvm;
mod messages;

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use gfxlink_abi::target::{Target, WaveSize};
use gfxlink_text::Outcome;
use gfxlink_text::asm::{self, Assembler};

use crate::input::Contents;
use crate::observer::go_on;
use crate::output::{self, Inputs};
use crate::text::TextFile;
use crate::{Message, Observer, Result, Source};
use includes::Splicer;
use llvm::Llvm;

/// How to read assembly.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The processor. Without it, the file decides.
    pub target: Option<Target>,
    /// The lanes of a wave. Without it, the file decides.
    pub wave_size: Option<WaveSize>,
    /// The code object version. Without it, the file decides.
    pub version: Option<u8>,
    /// Symbols to define before the first line.
    pub symbols: Vec<Definition>,
    /// Where to look for included files, after the working folder and the input's own.
    pub include_dirs: Vec<PathBuf>,
    /// The `llvm-mc` or `clang` for instructions and macros. Without it, the newest on `PATH`.
    pub assembler: Option<PathBuf>,
    /// How long one run of that may take.
    pub time_limit: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        let (target, wave_size, version, symbols, include_dirs, assembler) = Default::default();
        let time_limit = Duration::from_secs(300);
        Self { target, wave_size, version, symbols, include_dirs, assembler, time_limit }
    }
}

/// A symbol and its value, parsed from `NAME=NUMBER`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition {
    name: String,
    value: String,
}

impl FromStr for Definition {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, value) = text.split_once('=').ok_or("expected NAME=NUMBER")?;
        let is_letter = |c: char| c.is_ascii_alphanumeric() || "_.$".contains(c);
        if !name.chars().all(is_letter) || !name.starts_with(|c: char| !c.is_ascii_digit()) {
            return Err("expected a symbol's name before `=`");
        }
        // The assembler reads the number, as it does any other.
        let digits = value.strip_prefix('-').unwrap_or(value);
        if !digits.starts_with(|c: char| c.is_ascii_digit())
            || !digits.chars().all(|c| c.is_ascii_alphanumeric())
        {
            return Err("expected a whole number after `=`");
        }
        Ok(Self { name: name.into(), value: value.into() })
    }
}

/// What to make of assembly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Emit {
    /// A relocatable object.
    Object,
    /// The text, with its directives in canonical form.
    Assembly,
}

/// What came of assembly.
#[derive(Debug)]
#[non_exhaustive]
pub struct Assembled {
    /// The object or the text.
    pub bytes: Vec<u8>,
    /// The warnings.
    pub warnings: Vec<Message>,
    inputs: Inputs,
}

impl Assembled {
    /// Writes the bytes to a file, or to standard output for `-`.
    ///
    /// # Errors
    /// If that fails, or the file is the source or one that it includes.
    pub fn write(&self, path: &Path) -> Result {
        output::write_file(path, &self.bytes, &self.inputs)
    }
}

/// Assembles a file.
///
/// # Errors
/// If it cannot be read, or has mistakes.
pub fn assemble(
    source: &Source<'_>,
    emit: Emit,
    settings: &Settings,
    observer: &dyn Observer,
) -> Result<Assembled> {
    let contents = source.open()?;
    let assembly =
        Assembly::new(source, &contents, &TextFile::decode(source.name(), &contents)?, settings)?;
    let (bytes, warnings) = match emit {
        Emit::Object => assembly.read(observer, asm::assemble)?,
        Emit::Assembly => {
            let (text, warnings) = assembly
                .file
                .accept(asm::canonicalize(assembly.file.text(), &assembly.options()))?;
            (text.into_bytes(), warnings)
        }
    };
    Ok(Assembled { bytes, warnings, inputs: assembly.inputs })
}

/// A source, with the text of the files that it includes.
pub(crate) struct Assembly<'s> {
    pub(crate) file: TextFile,
    settings: &'s Settings,
    folders: Vec<PathBuf>,
    inputs: Inputs,
}

impl<'s> Assembly<'s> {
    pub(crate) fn new(
        source: &Source<'_>,
        contents: &Contents<'_>,
        file: &TextFile,
        settings: &'s Settings,
    ) -> Result<Self> {
        let own = match source {
            Source::Path(path) => path.parent().filter(|folder| folder.is_dir()).map(PathBuf::from),
            Source::Bytes { .. } => None,
        };
        let folders: Vec<_> = own.into_iter().chain(settings.include_dirs.clone()).collect();
        let mut inputs = Inputs::default();
        inputs.add(contents);
        settings.assembler.iter().for_each(|program| inputs.add_path(program));
        let lines: String =
            settings.symbols.iter().map(|it| format!(".set {}, {}\n", it.name, it.value)).collect();
        let prelude = (!lines.is_empty()).then(|| TextFile::new("--defsym", &lines));
        let file = Splicer::new(&folders, &mut inputs).splice(prelude, file, contents.identity)?;
        Ok(Self { file, settings, folders, inputs })
    }

    fn options(&self) -> asm::Options {
        let mut options = asm::Options::default();
        options.target = self.settings.target;
        options.wave_size = self.settings.wave_size;
        options.version = self.settings.version;
        options
    }

    /// Runs one of [`asm`]'s readers, with an assembler if there is any.
    pub(crate) fn read<T>(
        &self,
        observer: &dyn Observer,
        reader: impl FnOnce(&str, &asm::Options, Option<&dyn Assembler>) -> Outcome<T>,
    ) -> Result<(T, Vec<Message>)> {
        let llvm = Llvm::find(
            self.settings.assembler.as_deref(),
            &self.folders,
            self.settings.time_limit,
            observer,
        );
        let outcome = reader(self.file.text(), &self.options(), llvm.as_ref().map(|it| it as _));
        go_on(observer)?;
        self.file.accept(outcome)
    }
}
