//! Asks `llvm-mc` what single instructions are.

use std::fmt::Write as _;
use std::io::{Seek, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use gfxlink_abi::target::{Processor, WaveSize};

use crate::Result;

/// `s_nop 7` on every processor. An instruction that wants more words takes these.
const FILLER: u32 = 0xbf80_0007;
/// `s_nop 9`, which ends each answer.
const SEPARATOR: u32 = 0xbf80_0009;

/// LLVM's disassembler, set to one processor and wave size.
#[derive(Clone, Copy)]
pub(crate) struct Disassembler<'a> {
    /// The folder of LLVM's programs.
    pub(crate) llvm: &'a Path,
    pub(crate) processor: Processor,
    pub(crate) wave_size: WaveSize,
}

/// An instruction that LLVM accepts.
#[derive(Clone)]
pub(crate) struct Answer {
    pub(crate) text: String,
    /// How many of the spare words it took.
    pub(crate) extra_words: usize,
}

impl Disassembler<'_> {
    /// The flags that choose the processor, for `llvm-mc` and `llvm-objdump` alike.
    pub(crate) fn flags(&self) -> [String; 2] {
        // LLVM 20 dropped these two, which have gfx942's instructions.
        let name = match self.processor.name() {
            "gfx940" | "gfx941" => "gfx942",
            name => name,
        };
        let halves = if self.processor.generation() >= 11 { ",+real-true16" } else { "" };
        [
            format!("--mcpu={name}"),
            format!("--mattr=+wavefrontsize{}{halves}", self.wave_size.lanes()),
        ]
    }

    /// Disassembles each question by itself. One that `may_grow` can take a literal from after it.
    pub(crate) fn ask(&self, questions: &[&[u32]], may_grow: bool) -> Result<Vec<Option<Answer>>> {
        let spare = if may_grow { 3 } else { 0 };
        let mut input = String::new();
        for &question in questions {
            let padded = question.iter().copied().chain(std::iter::repeat_n(FILLER, spare));
            for block in [padded.collect(), vec![SEPARATOR]] {
                input.push('[');
                for byte in block.into_iter().flat_map(u32::to_le_bytes) {
                    write!(input, "{byte} ")?;
                }
                input.push_str("]\n");
            }
        }
        let mut file = tempfile::tempfile()?;
        file.write_all(input.as_bytes())?;
        file.rewind()?;
        let program = self.llvm.join("llvm-mc");
        let mut command = Command::new(&program);
        command
            .args(["--disassemble", "--no-warn", "--triple=amdgcn-amd-amdhsa"])
            .args(self.flags());
        let output = command
            .stdin(file)
            .stderr(Stdio::null())
            .env("LLVM_DISABLE_SYMBOLIZATION", "1")
            .output();
        let output = output.map_err(|error| format!("{}: {error}", program.display()))?;
        if output.status.code().is_none() {
            // Some nonsense crashes LLVM. Halving finds it, and it counts as refused.
            let (left, right) = questions.split_at(questions.len() / 2);
            return match left {
                [] => Ok(vec![None]),
                _ => Ok([self.ask(left, may_grow)?, self.ask(right, may_grow)?].concat()),
            };
        }
        let text = String::from_utf8(output.stdout)?;
        let answer = |part: &str| {
            let mut lines =
                part.lines().map(str::trim).filter(|line| line.starts_with(char::is_alphabetic));
            let text = lines.next()?.to_owned();
            // Anything but fillers, or none, means that the question was more than one instruction.
            let rest: Vec<_> = lines.collect();
            let is_one =
                rest.iter().all(|line| *line == "s_nop 7") && rest.is_empty() == (spare == 0);
            is_one.then(|| Answer { text, extra_words: spare.saturating_sub(rest.len()) })
        };
        let answers: Vec<_> = text.split_terminator("\ts_nop 9\n").map(answer).collect();
        if answers.len() != questions.len() {
            return Err(format!(
                "{command:?} gave {} answers to {} questions",
                answers.len(),
                questions.len()
            )
            .into());
        }
        Ok(answers)
    }
}

/// The line with which one of LLVM's programs states its version.
pub(crate) fn version(program: &Path) -> Result<String> {
    let output = Command::new(program).arg("--version").output();
    let text = String::from_utf8(
        output.map_err(|error| format!("{}: {error}", program.display()))?.stdout,
    )?;
    let version =
        text.split_once("LLVM version ").and_then(|(_, rest)| rest.split_whitespace().next());
    Ok(version.ok_or("LLVM does not state its version")?.into())
}
