//! Reads the machine code of AMD GPUs from gfx8 to gfx12.5: the length and the registers of each
//! instruction, and the calls and the stack frame of each function. It prints no instructions, and
//! needs no LLVM.
//!
//! ```
//! use gfxlink_abi::target::{Processor, WaveSize};
//! use gfxlink_isa::{Banks, Decoder};
//!
//! let gfx90a = Processor::from_name("gfx90a").unwrap();
//! let decoder = Decoder::new(gfx90a, WaveSize::Wave64).unwrap();
//! let instruction = decoder.decode(&[0x02, 0x00, 0x80, 0xd2, 0x04, 0x0d, 0x00, 0x00]).unwrap();
//! assert_eq!((instruction.name(), instruction.size()), ("v_add_f64", 8));
//!
//! let registers = instruction.registers(Banks::default());
//! assert_eq!(registers.iter().map(|it| it.to_string()).collect::<Vec<_>>(), ["v[2:3]", "v[4:5]", "s[6:7]"]);
//! ```
//!
//! For whole kernels, make an [`Image`] of a code object, and [read](Program::read) a [`Program`]
//! from their [`Entry`]s. Whatever cannot be followed is recorded as an [`Obstacle`], so a figure
//! is a lower bound at worst.

mod action;
mod decode;
mod flow;
mod function;
mod image;
#[doc(hidden)]
pub mod layout;
mod paths;
mod program;
mod registers;
mod skim;
mod table;
mod values;
mod walk;

pub use decode::{Banks, Decoder, Instruction};
pub use function::{Call, Entry, Frame, Function, Mention, Obstacle};
pub use image::{Image, Location};
pub use program::{Program, Stack, Totals};
pub use registers::{File, Registers};
