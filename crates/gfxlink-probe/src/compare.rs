//! Holds the decoder against `llvm-objdump`: each instruction's length and registers must agree.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use gfxlink_abi::code_object::{CodeObject, Setup};
use gfxlink_abi::header::Header;
use gfxlink_abi::target::{Mode, WaveSize};
use gfxlink_inspect::container::{self, Found, Options};
use gfxlink_isa::{Banks, Decoder, Registers};

use crate::{Result, text};

/// How a comparison went.
#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) instructions: u64,
    /// For each mnemonic on which the two differ: how often, and one case.
    pub(crate) differences: BTreeMap<String, (u64, String)>,
}

impl Tally {
    pub(crate) fn add(&mut self, other: Self) {
        self.instructions += other.instructions;
        for (name, (count, case)) in other.differences {
            self.differences.entry(name).or_insert((0, case)).0 += count;
        }
    }

    /// Decodes the start of `bytes`, which LLVM prints as `text` and gives `size` bytes.
    pub(crate) fn compare(
        &mut self,
        decoder: &Decoder,
        banks: &mut Banks,
        bytes: &[u8],
        size: usize,
        text: &str,
    ) {
        let sorted = |mut all: Vec<Registers>| {
            all.sort_by_key(|it| (it.file, it.first, it.count));
            all.dedup();
            all
        };
        self.instructions += 1;
        let theirs = sorted(text::registers(text).into_iter().map(|(it, _)| it).collect());
        let instruction = decoder.decode(bytes);
        let ours = instruction.map(|it| (it.size(), sorted(it.registers(*banks))));
        *banks = instruction.and_then(|it| it.banks_after(*banks)).unwrap_or(*banks);
        if ours.as_ref().is_none_or(|ours| (ours.0, &ours.1) != (size, &theirs)) {
            let ours = ours.map_or("unknown".into(), |(size, all)| {
                all.iter().fold(format!("{size} bytes:"), |text, it| format!("{text} {it}"))
            });
            let words = bytes[..size]
                .as_chunks()
                .0
                .iter()
                .map(|&it| format!("{:08x} ", u32::from_le_bytes(it)));
            let case = format!("{}is `{text}`, but here {ours}", words.collect::<String>());
            self.differences.entry(text::mnemonic(text)).or_insert((0, case)).0 += 1;
        }
    }
}

/// Compares every code object from gfx8 on in a file. `old_objdump` reads what `llvm` has dropped.
pub(crate) fn file(path: &Path, llvm: &Path, old_objdump: Option<&Path>) -> Result<(usize, Tally)> {
    let bytes = std::fs::read(path).map_err(|error| format!("{}: {error}", path.display()))?;
    let visit = |object: &CodeObject| Ok(code_object(object, llvm, old_objdump));
    let (mut objects, mut tally) = (0, Tally::default());
    for (place, found) in container::walk(&bytes, &Options::default(), visit) {
        match found {
            Found::Code(one) => {
                let Some(one) = one? else { continue };
                objects += 1;
                tally.add(one);
            }
            Found::Unreadable(cause) => {
                return Err(format!("{}: {place:?}: {cause}", path.display()).into());
            }
            _ => {}
        }
    }
    Ok((objects, tally))
}

fn code_object(
    object: &CodeObject,
    llvm: &Path,
    old_objdump: Option<&Path>,
) -> Result<Option<Tally>> {
    let processor = object.target()?.processor;
    let kernels = object.kernels()?;
    let wave_size =
        kernels.first().map_or(Mode::default_for(processor), |kernel| match kernel.setup {
            Setup::Descriptor(descriptor) => descriptor.mode(processor),
            Setup::Header(header) => Header(*header).to_descriptor().mode(processor),
        });
    let wave_size = wave_size.wave_size;
    let Some(decoder) = Decoder::new(processor, wave_size) else { return Ok(None) };
    let objdump = match processor.name() {
        "gfx940" | "gfx941" => old_objdump.ok_or("gfx940 and gfx941 need --old-objdump")?.into(),
        _ => llvm.join("llvm-objdump"),
    };
    let mut file = tempfile::NamedTempFile::new()?;
    file.write_all(object.bytes())?;
    let mut command = Command::new(objdump);
    command
        .args(["-d", "--triple=amdgcn-amd-amdhsa", &format!("--mcpu={processor}")])
        .arg(file.path())
        .stdout(Stdio::piped());
    if wave_size == WaveSize::Wave64 {
        command.arg("--mattr=+wavefrontsize64");
    }
    let mut child = command.spawn().map_err(|error| format!("{command:?}: {error}"))?;
    let (mut tally, mut banks) = (Tally::default(), Banks::default());
    for line in BufReader::new(child.stdout.take().ok_or("no output")?).lines() {
        // `\ttext // ADDRESS: WORD WORD <target>`
        let line = line?;
        let Some((text, comment)) = line.split_once("//").filter(|_| line.starts_with('\t')) else {
            banks = Banks::default();
            continue;
        };
        let words =
            comment.split_whitespace().skip(1).map_while(|word| u32::from_str_radix(word, 16).ok());
        let mut bytes: Vec<_> = words.flat_map(u32::to_le_bytes).collect();
        let size = bytes.len();
        // What follows must not decide the length, nor may its absence.
        bytes.extend([0; 16]);
        if text.trim().starts_with(char::is_alphabetic) {
            tally.compare(decoder, &mut banks, &bytes, size, text.trim());
        }
    }
    if !child.wait()?.success() || (tally.instructions == 0 && !kernels.is_empty()) {
        return Err(format!("{command:?} failed").into());
    }
    Ok(Some(tally))
}
