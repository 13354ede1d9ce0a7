//! The first metadata of all: a stream of key bytes and values. It is read, but not written.
//!
//! Keys above 23 and the argument kinds were renumbered with no change of version, and an unknown
//! key has no length. So reading stops at one, and a kind counts only where both numberings agree.

use super::{Access, AddressSpace, Argument, ArgumentKind, Dialect, ElementType, Kernel, Program};
use crate::problem::Problem;

/// The section that held the stream before a note did.
pub const SECTION: &str = ".AMDGPU.runtime_metadata";

const LANGUAGES: [&str; 4] = ["OpenCL C", "HCC", "OpenMP", "OpenCL C++"];

/// Whether a note's data starts like this dialect.
pub fn has_magic(bytes: &[u8]) -> bool {
    bytes.first() == Some(&1)
}

/// What the stream says up to its first unknown key, as a program in the `amd.*` dialect.
pub fn read(bytes: &[u8]) -> (Program, Vec<Problem>) {
    let mut stream = Stream { bytes, at: 0 };
    let mut state = State::default();
    let mut problems = Vec::new();
    while stream.at < bytes.len() {
        let at = stream.at;
        match state.step(&mut stream) {
            Some(true) => continue,
            Some(false) => problems.push(Problem::warning(
                at,
                format!("reading stops at key {}, whose meaning changed over time", bytes[at]),
            )),
            None => problems.push(Problem::error(at, "this key is cut short or out of place")),
        }
        break;
    }
    if let Some(at) = state.first_unclear_kind {
        problems.push(Problem::warning(at, "argument kinds above 1 were renumbered: left unknown"));
    }
    // A list that stops early would pass for the whole list.
    state.kernels.extend(state.kernel.map(|kernel| Kernel { arguments: None, ..kernel }));
    (Program { kernels: Some(state.kernels), ..Program::new(Dialect::Runtime) }, problems)
}

struct Stream<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl Stream<'_> {
    fn take(&mut self, count: usize) -> Option<&[u8]> {
        let taken = self.bytes[self.at..].get(..count)?;
        self.at += count;
        Some(taken)
    }

    fn number(&mut self, size: usize) -> Option<u32> {
        Some(self.take(size)?.iter().rfold(0, |number, &byte| number << 8 | u32::from(byte)))
    }

    fn text(&mut self) -> Option<String> {
        let length = self.number(4)?;
        Some(String::from_utf8_lossy(self.take(length as usize)?).into())
    }

    fn triple(&mut self) -> Option<[u32; 3]> {
        Some([self.number(4)?, self.number(4)?, self.number(4)?])
    }

    /// The outer `None` is the end of the stream; the inner, a number that names nothing.
    fn one_of<T: Copy>(&mut self, size: usize, values: &[T]) -> Option<Option<T>> {
        Some(values.get(self.number(size)? as usize).copied())
    }
}

#[derive(Default)]
struct State {
    /// What the keys outside any kernel say of all kernels.
    shared: Kernel,
    kernels: Vec<Kernel>,
    kernel: Option<Kernel>,
    argument: Option<Argument>,
    first_unclear_kind: Option<usize>,
}

impl State {
    /// Reads one key and says whether it is known; `None` if the stream is damaged.
    fn step(&mut self, stream: &mut Stream) -> Option<bool> {
        let at = stream.at;
        match stream.number(1)? {
            1 => drop(stream.number(2)?),
            2 => self.scope().language = stream.one_of(1, &LANGUAGES)?.map(String::from),
            3 => {
                let version = stream.number(2)?;
                self.scope().language_version = Some([version / 100, version % 100 / 10]);
            }
            4 if self.kernel.is_some() => return None,
            4 => self.kernel.insert(self.shared.clone()).origin.at = at,
            5 => self.kernels.push(self.kernel.take()?),
            6 => self.kernel.as_mut()?.name = Some(stream.text()?),
            7 => self.argument.insert(Argument::default()).origin.at = at,
            8 => {
                self.kernel.as_mut()?.arguments.get_or_insert_default().push(self.argument.take()?)
            }
            key @ 9..=20 => self.argument_key(key, stream)?,
            21 => self.kernel.as_mut()?.required_workgroup_size = Some(stream.triple()?),
            22 => self.kernel.as_mut()?.workgroup_size_hint = Some(stream.triple()?),
            23 => self.kernel.as_mut()?.vector_type_hint = Some(stream.text()?),
            _ => return Some(false),
        }
        Some(true)
    }

    fn scope(&mut self) -> &mut Kernel {
        self.kernel.as_mut().unwrap_or(&mut self.shared)
    }

    fn argument_key(&mut self, key: u32, stream: &mut Stream) -> Option<()> {
        let argument = self.argument.as_mut()?;
        match key {
            9 => argument.size = Some(stream.number(4)?),
            10 => argument.align = Some(stream.number(4)?),
            11 => argument.type_name = Some(stream.text()?),
            12 => argument.name = Some(stream.text()?),
            13 => {
                argument.kind = stream.one_of(1, &ArgumentKind::ALL[..2])?;
                if argument.kind.is_none() {
                    self.first_unclear_kind.get_or_insert(stream.at - 2);
                }
            }
            14 => argument.element_type = stream.one_of(2, ElementType::ALL)?,
            15 => argument.address_space = stream.one_of(1, AddressSpace::ALL)?,
            16 => argument.access = stream.one_of(1, Access::ALL)?,
            17 => argument.is_const = Some(true),
            18 => argument.is_restrict = Some(true),
            19 => argument.is_volatile = Some(true),
            _ => argument.is_pipe = Some(true),
        }
        // The first numbering has one kind for every pointer.
        if argument.kind == Some(ArgumentKind::GlobalBuffer)
            && argument.address_space == Some(AddressSpace::Local)
        {
            argument.kind = Some(ArgumentKind::DynamicSharedPointer);
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STREAM: &[u8] = b"\x01\x00\x01\x02\x00\x03\x78\x00\
        \x04\x06\x01\0\0\0k\x07\x09\x04\0\0\0\x0a\x04\0\0\0\x0d\x01\x0e\x08\x00\x0f\x03\x12\x08\
        \x15\x08\0\0\0\x04\0\0\0\x01\0\0\0\x05\
        \x04\x06\x01\0\0\0m\x07\x08\x1e\x05";

    #[test]
    fn reads_up_to_the_first_unknown_key() {
        let (program, problems) = read(STREAM);
        let [whole, cut] = program.kernels() else { panic!("two kernels") };
        assert_eq!(whole.language.as_deref(), Some("OpenCL C"));
        assert_eq!(whole.language_version, Some([1, 2]));
        assert_eq!(whole.required_workgroup_size, Some([8, 4, 1]));
        let argument = &whole.arguments()[0];
        assert_eq!(argument.kind, Some(ArgumentKind::DynamicSharedPointer));
        assert_eq!(argument.element_type, Some(ElementType::F32));
        assert_eq!(argument.is_restrict, Some(true));
        assert_eq!((cut.name.as_deref(), &cut.arguments), (Some("m"), &None));
        assert_eq!((problems[0].at, problems[0].is_error()), (STREAM.len() - 2, false));
    }

    #[test]
    fn damage_is_reported_inside_the_stream() {
        assert!(read(&STREAM[..12]).1[0].is_error());
        for bytes in gfxlink_testkit::mutations(STREAM, 1).take(3000) {
            assert!(read(&bytes).1.iter().all(|problem| problem.at < bytes.len()));
        }
    }
}
