//! Symbols, and the directives that describe them.

use std::collections::HashMap;

use gfxlink_abi::problem::Problem;
use gfxlink_abi::relocation::SHN_AMDGPU_LDS;
use object::elf;

use super::{Assembly, Purpose, Step, Stop, Term};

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
    pub(super) size: Option<u64>,
    is_reassigned: bool,
    /// The statement that first names it.
    at: usize,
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

    // Each of these says whether its change is plain. LLVM has rules for a second, other value.

    fn bind(&mut self, binding: u8) -> bool {
        *self.binding.get_or_insert(binding) == binding
    }

    fn restrict(&mut self, visibility: u8) -> bool {
        [0, visibility].contains(&std::mem::replace(&mut self.visibility, visibility))
    }

    fn classify(&mut self, kind: u8) -> bool {
        [0, kind].contains(&std::mem::replace(&mut self.kind, kind))
    }
}

#[derive(Default)]
pub(super) struct Symbols {
    pub(super) all: Vec<Symbol>,
    by_name: HashMap<String, usize>,
    /// Each symbol that was assigned an address, and the symbol from which that is counted.
    aliases: Vec<(usize, usize)>,
    /// The whole file has been read.
    is_closed: bool,
}

impl Symbols {
    fn index(&mut self, name: &str, at: usize) -> usize {
        *self.by_name.entry(name.into()).or_insert_with(|| {
            self.all.push(Symbol { name: name.into(), at, ..Symbol::default() });
            self.all.len() - 1
        })
    }

    pub(super) fn close(&mut self) {
        self.is_closed = true;
    }

    pub(super) fn term(&mut self, name: &str, at: usize) -> Option<Term> {
        let index = self.index(name, at);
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
        let index = self.symbols.index(name, self.statement);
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
        let index = self.symbols.index(name, self.statement);
        let number = self.number_or_wait(Purpose::Value(index))?;
        self.define(name, Definition::Assigned(number.map(Term::number))).map(drop)
    }

    pub(super) fn settle_value(&mut self, index: usize, term: Term) -> Step {
        if term.section.is_none() && term.symbol.is_some() {
            return self.beyond();
        }
        self.symbols.aliases.extend(term.symbol.map(|original| (index, original)));
        self.symbols.all[index].definition =
            Definition::Assigned(Some(Term { symbol: None, ..term }));
        Ok(())
    }

    /// Once every size is known, gives each alias the type and size of its original.
    pub(super) fn finish_symbols(&mut self) -> Step {
        let Symbols { all, aliases, .. } = &mut self.symbols;
        for &(alias, original) in &*aliases {
            let Symbol { kind, size, .. } = all[original];
            all[alias].size = all[alias].size.or(size);
            if kind != 0 && !all[alias].classify(kind) {
                return Err(Stop::NeedsLlvm(all[alias].at));
            }
        }
        // In LLVM a section's name is a symbol too, and a size alone declares none.
        let is_odd = |symbol: &&Symbol| {
            self.sections.has(&symbol.name)
                || symbol.definition == Definition::None && symbol.size.is_some()
        };
        all.iter().find(is_odd).map_or(Ok(()), |symbol| Err(Stop::NeedsLlvm(symbol.at)))
    }

    /// Carries out a symbol directive, if `word` is one.
    pub(super) fn symbol(&mut self, word: &str) -> Step<bool> {
        match word {
            ".globl" | ".global" => self.each_symbol(|s| s.bind(elf::STB_GLOBAL.0))?,
            ".weak" => self.each_symbol(|s| s.bind(elf::STB_WEAK.0))?,
            ".local" => self.each_symbol(|s| s.bind(elf::STB_LOCAL.0))?,
            ".internal" => self.each_symbol(|s| s.restrict(elf::STV_INTERNAL.0))?,
            ".hidden" => self.each_symbol(|s| s.restrict(elf::STV_HIDDEN.0))?,
            ".protected" => self.each_symbol(|s| s.restrict(elf::STV_PROTECTED.0))?,
            ".type" => self.symbol_type()?,
            ".size" => {
                let index = self.named_symbol()?;
                self.cursor.expect(",")?;
                let size = self.number_or_wait(Purpose::Size(index))?;
                self.require(self.symbols.all[index].size.is_none())?;
                self.symbols.all[index].size = Some(size.unwrap_or(0) as u64);
            }
            ".amdgpu_lds" => self.common(SHN_AMDGPU_LDS)?,
            ".comm" => self.common(elf::SHN_COMMON.0)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn named_symbol(&mut self) -> Step<usize> {
        let name = self.cursor.symbol().ok_or_else(|| self.cursor.error("expected symbol name"))?;
        Ok(self.symbols.index(&name, self.statement))
    }

    fn each_symbol(&mut self, change: impl Fn(&mut Symbol) -> bool) -> Step {
        loop {
            let index = self.named_symbol()?;
            let is_plain = change(&mut self.symbols.all[index]);
            self.require(is_plain)?;
            if !self.cursor.eat(",") {
                return Ok(());
            }
        }
    }

    fn symbol_type(&mut self) -> Step {
        let index = self.named_symbol()?;
        self.cursor.eat(",");
        let _marked = self.cursor.eat("@") || self.cursor.eat("%");
        let kind = match self.cursor.word() {
            "function" | "STT_FUNC" => elf::STT_FUNC.0,
            "object" | "STT_OBJECT" => elf::STT_OBJECT.0,
            "notype" | "STT_NOTYPE" => elf::STT_NOTYPE.0,
            _ => return self.beyond(),
        };
        let is_plain = self.symbols.all[index].classify(kind);
        self.require(is_plain)
    }

    fn common(&mut self, section: u16) -> Step {
        let index = self.named_symbol()?;
        self.cursor.expect(",")?;
        let Ok(size) = u64::try_from(self.number()?) else { return self.beyond() };
        let align = match (section, self.next_number()?) {
            (SHN_AMDGPU_LDS, align) => align.unwrap_or(4) as u64,
            // For this target LLVM takes the alignment of `.comm` as an exponent.
            (_, exponent @ (None | Some(0..32))) => 1 << exponent.unwrap_or(0),
            _ => return self.beyond(),
        };
        let Symbol { name, definition, size: old_size, .. } = &self.symbols.all[index];
        if matches!(definition, Definition::Common(..)) && *old_size != Some(size) {
            return Err(Problem::error(self.statement, format!("'{name}' has another size")).into());
        }
        self.define(&name.clone(), Definition::Common(section, align))?;
        let symbol = &mut self.symbols.all[index];
        (symbol.kind, symbol.size) = (elf::STT_OBJECT.0, Some(size));
        // LLVM puts a local `.comm` in `.bss`.
        let is_local = *symbol.binding.get_or_insert(elf::STB_GLOBAL.0) == elf::STB_LOCAL.0;
        self.require(!is_local)
    }
}
