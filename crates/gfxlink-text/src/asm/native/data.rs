//! Numbers, strings, filling and alignment.

use gfxlink_abi::problem::Problem;
use object::elf;

use super::{Assembly, Purpose, Step, Term};

/// The most bytes in all sections together.
const MAX_BYTES: usize = 1 << 28;
/// `s_nop 0`, which fills the gaps in code.
const NOP: [u8; 4] = 0xbf80_0000u32.to_le_bytes();

impl Assembly<'_> {
    /// Carries out a data directive, if `word` is one.
    pub(super) fn data(&mut self, word: &str) -> Step<bool> {
        match word {
            ".byte" => self.numbers(1)?,
            ".short" | ".2byte" => self.numbers(2)?,
            ".long" | ".int" | ".4byte" => self.numbers(4)?,
            ".quad" | ".8byte" => self.numbers(8)?,
            ".ascii" => self.strings(b"")?,
            ".asciz" | ".string" => self.strings(b"\0")?,
            ".ident" => {
                let is_first = self.sections.enter_comment();
                self.repeat(b"\0", is_first.into())?;
                // LLVM takes this string as typed, with its backslashes.
                let Some(text) = self.cursor.raw_string() else { return self.beyond() };
                self.repeat(&[text.as_bytes(), b"\0"].concat(), 1)?;
                self.section(".popsection")?;
            }
            ".zero" | ".space" | ".skip" => {
                let count = self.number()?;
                let byte = self.next_number()?.unwrap_or(0);
                self.repeat(&[byte as u8], count)?;
            }
            ".fill" => {
                let count = self.number()?;
                let size @ 0..=4 = self.next_number()?.unwrap_or(1) else { return self.beyond() };
                let value = self.next_number()?.unwrap_or(0);
                self.repeat(&value.to_le_bytes()[..size as usize], count)?;
            }
            ".p2align" => match self.number()? {
                exponent @ 0..32 => self.align(1 << exponent)?,
                _ => return self.beyond(),
            },
            ".align" | ".balign" => match self.number()? {
                bytes @ 1..=0x8000_0000 if bytes.count_ones() == 1 => self.align(bytes as u64)?,
                _ => return self.beyond(),
            },
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub(super) fn next_number(&mut self) -> Step<Option<i64>> {
        self.cursor.eat(",").then(|| self.number()).transpose()
    }

    fn repeat(&mut self, pattern: &[u8], count: i64) -> Step {
        let size = usize::try_from(count).ok().and_then(|count| count.checked_mul(pattern.len()));
        let Some(size) = size.filter(|&size| size <= MAX_BYTES - self.sections.total) else {
            return self.beyond();
        };
        let section = self.sections.current();
        if section.kind == elf::SHT_NOBITS && pattern.iter().any(|&byte| byte != 0) {
            return self.beyond();
        }
        section.bytes.extend(pattern.iter().cycle().take(size));
        self.sections.total += size;
        Ok(())
    }

    fn numbers(&mut self, size: usize) -> Step {
        loop {
            let at = self.cursor.place();
            let number = self.number_or_wait(Purpose::Data(size))?.unwrap_or(0);
            self.repeat(&encode(number, size, at)?, 1)?;
            if !self.cursor.eat(",") {
                return Ok(());
            }
        }
    }

    fn strings(&mut self, end: &[u8]) -> Step {
        loop {
            let bytes = self.cursor.string("expected a string")?;
            self.repeat(&[&bytes, end].concat(), 1)?;
            if !self.cursor.eat(",") {
                return Ok(());
            }
        }
    }

    fn align(&mut self, align: u64) -> Step {
        let fill = self.next_number()?;
        let section = self.sections.current();
        section.align = section.align.max(align);
        let size = section.bytes.len() as u64;
        let gap = (size.next_multiple_of(align) - size) as i64;
        if fill.is_some() || section.flags & elf::SHF_EXECINSTR.0 == 0 {
            return self.repeat(&[fill.unwrap_or(0) as u8], gap);
        }
        self.repeat(&[0], gap % 4)?;
        self.repeat(&NOP, gap / 4)
    }

    /// Fills in data whose expression had to wait.
    pub(super) fn place_data(&mut self, place: Term, size: usize, term: Term) -> Step {
        // Where a linker may merge the entries, LLVM has its own choice of symbol.
        let flags = term.section.map_or(0, |index| self.sections.all[index].flags);
        self.require(flags & elf::SHF_MERGE.0 == 0)?;
        let section = &mut self.sections.all[place.section.unwrap_or(0)];
        match term.absolute() {
            _ if section.kind == elf::SHT_NOBITS => return self.beyond(),
            Some(number) => section.bytes[place.offset as usize..][..size]
                .copy_from_slice(&encode(number, size, self.statement)?),
            None if size >= 4 => section.relocations.push((place.offset as u64, size, term)),
            None => return self.beyond(),
        }
        Ok(())
    }
}

fn encode(number: i64, size: usize, at: usize) -> Result<Vec<u8>, Problem> {
    let bits = 8 * size;
    if bits < 64 && !(-1 << (bits - 1)..1 << bits).contains(&number) {
        return Err(Problem::error(at, "out of range literal value"));
    }
    Ok(number.to_le_bytes()[..size].into())
}
