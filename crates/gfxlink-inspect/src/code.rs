//! The machine code that some kernels reach, with the names that people know its functions by.

use gfxlink_abi::code_object::{CodeObject, CodeObjectError, KernelCode};
use gfxlink_abi::names::demangle;
use gfxlink_abi::target::{Processor, WaveSize};
use gfxlink_isa::{Decoder, Entry, Function, Image, Instruction, Location, Obstacle, Program};

use crate::pattern::without_signature;

/// A longer name in a message loses its signature, and then its end.
const MAX_NAME: usize = 120;

/// The functions that some kernels of one code object reach. They are given by their indices.
pub struct Code<'a> {
    image: Image<'a>,
    program: Program,
    processor: Processor,
}

impl<'a> Code<'a> {
    /// Follows these kernels through their calls, if the processor is known.
    ///
    /// # Errors
    /// If the symbols cannot be read.
    pub fn read(
        object: &CodeObject<'a>,
        kernels: &[KernelCode],
    ) -> Result<Option<Self>, CodeObjectError> {
        Self::read_with_functions(object, kernels, &[], WaveSize::Wave64)
    }

    /// As [`read`](Self::read), and the functions at these places too, for waves of this size.
    pub(crate) fn read_with_functions(
        object: &CodeObject<'a>,
        kernels: &[KernelCode],
        functions: &[Location],
        wave_size: WaveSize,
    ) -> Result<Option<Self>, CodeObjectError> {
        let Ok(target) = object.target() else { return Ok(None) };
        let (image, processor) = (Image::new(object)?, target.processor);
        let entries = kernels.iter().filter_map(|kernel| Entry::kernel(&image, kernel, processor));
        let functions = functions
            .iter()
            .filter_map(|&it| Some(Entry::function(image.address_of(it)?, wave_size)));
        let program = Program::read(&image, processor, entries.chain(functions));
        Ok(Some(Self { image, program, processor }))
    }

    /// The address space.
    pub fn image(&self) -> &Image<'a> {
        &self.image
    }

    /// The call graph.
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// The function with this index.
    pub fn function(&self, index: usize) -> &Function {
        &self.program.functions()[index]
    }

    /// A function's instructions, with their addresses.
    pub fn instructions(&self, index: usize) -> impl Iterator<Item = (u32, Instruction<'static>)> {
        let function = self.function(index);
        let decoder = Decoder::new(self.processor, function.entry.wave_size());
        function.runs.iter().flat_map(move |run| {
            let mut next = run.start;
            std::iter::from_fn(move || {
                let (address, instruction) =
                    (next, decoder?.decode(self.image.bytes(next..run.end)?)?);
                next += instruction.size() as u32;
                Some((address, instruction))
            })
        })
    }

    /// The function of one of the kernels that were [read](Self::read), if it has code.
    pub fn root(&self, kernel: &KernelCode) -> Option<usize> {
        Some(self.program.index(Entry::kernel(&self.image, kernel, self.processor)?))
    }

    /// The place in the file at which a function starts.
    pub fn location(&self, function: usize) -> Option<Location> {
        self.image.locate(self.function(function).entry.address)
    }

    /// An address as the file's symbols and `llvm-objdump` give it.
    pub fn file_address(&self, address: u32) -> u64 {
        self.image.locate(address).map_or(address.into(), |location| location.address)
    }

    /// A function's symbol. One that has none is named by its address.
    pub fn symbol(&self, function: usize) -> String {
        let entry = self.function(function).entry;
        match self.image.symbol(entry.address) {
            // The symbol of an early kernel is that of the header before its code.
            Some((name, offset)) if offset == 0 || entry.is_kernel() => {
                String::from_utf8_lossy(name).into()
            }
            _ => format!("function at {:#x}", self.file_address(entry.address)),
        }
    }

    pub(crate) fn quoted_name(&self, function: usize) -> String {
        quoted(&self.symbol(function))
    }

    /// What cannot be followed at an instruction of a function.
    pub(crate) fn describe(&self, function: usize, address: u32, obstacle: Obstacle) -> String {
        let place = self.place(function, address);
        if let Obstacle::Undefined(target) = obstacle
            && let Some((name, _)) = self.image.symbol(target)
        {
            return format!(
                "{place} calls {}, which is not in the file",
                quoted(&String::from_utf8_lossy(name))
            );
        }
        format!("{place} {obstacle}")
    }

    /// An instruction of a function, for a message.
    pub(crate) fn place(&self, function: usize, address: u32) -> String {
        format!("{} at {:#x}", self.quoted_name(function), self.file_address(address))
    }
}

fn quoted(symbol: &str) -> String {
    let name = demangle(symbol);
    let name = if name.len() > MAX_NAME { without_signature(&name) } else { &name };
    let end = name.floor_char_boundary(MAX_NAME);
    format!("`{}{}`", &name[..end], if end < name.len() { "…" } else { "" })
}
