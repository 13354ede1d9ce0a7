//! Symbols, and the directives that describe them.

use std::collections::HashMap;

use gfxlink_abi::problem::Problem;
use gfxlink_abi::relocation::SHN_AMDGPU_LDS;
use object::elf;

use super::{Assembly, Purpose, Step, Term};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Definition {
    #[default]
    None,
    Label(Term),
    /// By `.set`; `None` until its expression can be worked out.
    Assigned(Option<Term>),
    /// Placed by the linker: the special section index, and the alignment.
    Common(u16, u64),
}

#[derive(Default)]
pub(super) struct Symbol {
    pub(super) name: String,
    pub(super) definition: Definition,
    pub(super) binding: Option<u8>,
    pub(super) kind: u8,
    pub(super) visibility: u8,
    pub(super) size: u64,
    is_reassigned: bool,
}

impl Symbol {
    pub(super) fn place(&self) -> Option<Term> {
        match self.definition {
            Definition::Label(term) | Definition::Assigned(Some(term)) => Some(term),
            _ => None,
        }
    }

    pub(super) fn binding(&self) -> u8 {
        let usual = if self.place().is_some() { elf::STB_LOCAL } else { elf::STB_GLOBAL };
        self.binding.unwrap_or(usual.0)
    }
}

#[derive(Default)]
pub(super) struct Symbols {
    pub(super) all: Vec<Symbol>,
    by_name: HashMap<String, usize>,
    /// The whole file has been read.
    is_closed: bool,
}

impl Symbols {
    fn index(&mut self, name: &str) -> usize {
        *self.by_name.entry(name.into()).or_insert_with(|| {
            self.all.push(Symbol { name: name.into(), ..Symbol::default() });
            self.all.len() - 1
        })
    }

    pub(super) fn close(&mut self) {
        self.is_closed = true;
    }

    pub(super) fn term(&mut self, name: &str) -> Option<Term> {
        let index = self.index(name);
        let symbol = &self.all[index];
        match (symbol.place(), symbol.definition) {
            // Its last value may not be the one that it had where it was used.
            _ if self.is_closed && symbol.is_reassigned => None,
            (Some(term), _) if term.absolute().is_some() => Some(term),
            (Some(term), _) => Some(Term { symbol: Some(index), ..term }),
            (_, Definition::Assigned(_)) => None,
            // LLVM itself defines names such as `.amdgcn.gfx_generation_number`.
            _ if name.starts_with('.') => None,
            _ => Some(Term { symbol: Some(index), ..Term::default() }),
        }
    }
}

impl Assembly<'_> {
    fn define(&mut self, name: &str, definition: Definition) -> Step<usize> {
        let index = self.symbols.index(name);
        let symbol = &mut self.symbols.all[index];
        match (symbol.definition, definition) {
            (Definition::None, _) => {}
            (Definition::Assigned(Some(_)), Definition::Assigned(Some(_))) => {
                symbol.is_reassigned = true
            }
            (Definition::Assigned(_), Definition::Assigned(_)) => return self.beyond(),
            (Definition::Common(..), new) if new == symbol.definition => {}
            _ => {
                let message = format!("symbol '{name}' is already defined");
                return Err(Problem::error(self.statement, message).into());
            }
        }
        symbol.definition = definition;
        Ok(index)
    }

    pub(super) fn define_label(&mut self, name: &str) -> Step {
        self.define(name, Definition::Label(self.sections.here())).map(drop)
    }

    pub(super) fn assign(&mut self, name: &str) -> Step {
        if name == "." {
            return self.beyond();
        }
        let index = self.symbols.index(name);
        let number = self.number_or_wait(Purpose::Value(index))?;
        self.define(name, Definition::Assigned(number.map(Term::number))).map(drop)
    }

    pub(super) fn settle_value(&mut self, index: usize, term: Term) -> Step {
        if term.section.is_none() && term.symbol.is_some() {
            return self.beyond();
        }
        let original = term.symbol.map(|original| &self.symbols.all[original]);
        let (kind, size) = original.map_or((0, 0), |original| (original.kind, original.size));
        let symbol = &mut self.symbols.all[index];
        symbol.definition = Definition::Assigned(Some(Term { symbol: None, ..term }));
        if symbol.kind == 0 {
            symbol.kind = kind;
        }
        if symbol.size == 0 {
            symbol.size = size;
        }
        Ok(())
    }

    /// Carries out a symbol directive, if `word` is one.
    pub(super) fn symbol(&mut self, word: &str) -> Step<bool> {
        match word {
            ".globl" | ".global" => self.each_symbol(|s| s.binding = Some(elf::STB_GLOBAL.0))?,
            ".weak" => self.each_symbol(|s| s.binding = Some(elf::STB_WEAK.0))?,
            ".local" => self.each_symbol(|s| s.binding = Some(elf::STB_LOCAL.0))?,
            ".internal" => self.each_symbol(|s| s.visibility = elf::STV_INTERNAL.0)?,
            ".hidden" => self.each_symbol(|s| s.visibility = elf::STV_HIDDEN.0)?,
            ".protected" => self.each_symbol(|s| s.visibility = elf::STV_PROTECTED.0)?,
            ".type" => self.symbol_type()?,
            ".size" => {
                let index = self.named_symbol()?;
                self.cursor.expect(",")?;
                let size = self.number_or_wait(Purpose::Size(index))?;
                self.symbols.all[index].size = size.unwrap_or(0) as u64;
            }
            ".amdgpu_lds" => self.common(SHN_AMDGPU_LDS)?,
            ".comm" => self.common(elf::SHN_COMMON.0)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn named_symbol(&mut self) -> Step<usize> {
        let name = self.cursor.symbol().ok_or_else(|| self.cursor.error("expected symbol name"))?;
        Ok(self.symbols.index(&name))
    }

    fn each_symbol(&mut self, change: impl Fn(&mut Symbol)) -> Step {
        loop {
            let index = self.named_symbol()?;
            change(&mut self.symbols.all[index]);
            if !self.cursor.eat(",") {
                return Ok(());
            }
        }
    }

    fn symbol_type(&mut self) -> Step {
        let index = self.named_symbol()?;
        self.cursor.eat(",");
        let _marked = self.cursor.eat("@") || self.cursor.eat("%");
        self.symbols.all[index].kind = match self.cursor.word() {
            "function" | "STT_FUNC" => elf::STT_FUNC.0,
            "object" | "STT_OBJECT" => elf::STT_OBJECT.0,
            "notype" | "STT_NOTYPE" => elf::STT_NOTYPE.0,
            _ => return self.beyond(),
        };
        Ok(())
    }

    fn common(&mut self, section: u16) -> Step {
        let index = self.named_symbol()?;
        self.cursor.expect(",")?;
        let size = self.number()? as u64;
        let align = match (section, self.next_number()?) {
            (SHN_AMDGPU_LDS, align) => align.unwrap_or(4) as u64,
            // For this target LLVM takes the alignment of `.comm` as an exponent.
            (_, exponent @ (None | Some(0..32))) => 1 << exponent.unwrap_or(0),
            _ => return self.beyond(),
        };
        let Symbol { name, definition, size: old_size, .. } = &self.symbols.all[index];
        if matches!(definition, Definition::Common(..)) && *old_size != size {
            return Err(Problem::error(self.statement, format!("'{name}' has another size")).into());
        }
        self.define(&name.clone(), Definition::Common(section, align))?;
        let symbol = &mut self.symbols.all[index];
        (symbol.kind, symbol.size) = (elf::STT_OBJECT.0, size);
        Ok(())
    }
}
