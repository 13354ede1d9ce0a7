//! What a directive with known operands asks for.

use gfxlink_abi::header::{Field, Header};
use gfxlink_abi::info::{self, Function, Item, Payload};
use gfxlink_abi::metadata::{Dialect, Machine};
use gfxlink_abi::note::{self, Note, OWNER_AMD};
use gfxlink_abi::problem::{Problem, Severity};
use gfxlink_abi::target::{Feature, Processor, WaveSize};

use super::directive::{Block, Directive, Kind, Operand, Role};
use super::parse::File;
use super::platform::Platform;
use crate::metadata::{Reading, read_yaml_as};

pub(super) enum Meaning {
    Function(Function),
    Header {
        kernel: Option<String>,
        header: Box<Header>,
    },
    Metadata {
        block: Block,
        text: String,
        reading: Box<Reading>,
    },
    NoteVersion([u32; 2]),
    IsaVersion {
        version: [u32; 3],
        vendor: Vec<u8>,
        architecture: Vec<u8>,
    },
    IsaName(Vec<u8>),
    HsaKernel(String),
    Lds {
        name: String,
        size: u32,
        align: u32,
    },
    /// It only chooses the [`Platform`].
    Setting,
}

impl Meaning {
    pub(super) fn of(
        file: &File,
        directive: &Directive,
        platform: &Platform,
    ) -> Result<Self, Vec<Problem>> {
        match directive.kind {
            Kind::Info => function(&directive.operands).map(Self::Function),
            Kind::Header => header(directive, platform),
            _ => Self::of_simple(file, directive, platform).map_err(|problem| vec![problem]),
        }
    }

    fn of_simple(file: &File, directive: &Directive, platform: &Platform) -> Result<Self, Problem> {
        Ok(match (directive.kind, &directive.operands[..]) {
            (Kind::Metadata(block), [yaml]) => metadata(file, block, yaml, platform)?,
            (Kind::NoteVersion, [major, minor]) => Self::NoteVersion([major.u32()?, minor.u32()?]),
            (Kind::IsaVersion, [major, minor, stepping, vendor, architecture]) => {
                if let Some(long) =
                    [vendor, architecture].iter().find(|s| s.bytes().len() >= 0xffff)
                {
                    return Err(long.error("this name is too long for the note"));
                }
                let version = [major.u32()?, minor.u32()?, stepping.u32()?];
                let (vendor, architecture) = (vendor.bytes().into(), architecture.bytes().into());
                Self::IsaVersion { version, vendor, architecture }
            }
            (Kind::IsaVersion, _) => {
                let mut version = platform.isa_version(directive.span.start)?;
                let has_xnack = platform.target.is_some_and(|target| target.xnack == Feature::On);
                version[2] += u32::from(has_xnack && matches!(version, [9, 0, 0 | 2 | 4 | 6]));
                Self::IsaVersion { version, vendor: b"AMD".into(), architecture: b"AMDGPU".into() }
            }
            (Kind::IsaName, [name]) => Self::IsaName(name.bytes().into()),
            (Kind::HsaKernel, [name]) => Self::HsaKernel(name.text().into()),
            (Kind::Lds, [name, size, align @ ..]) => lds(name, size, align.first(), platform)?,
            _ if directive.is_settled() => Self::Setting,
            _ => platform.confirm(directive).map(|()| Self::Setting)?,
        })
    }

    /// Appends the note that it stands for, if any.
    pub(super) fn write_note(&self, out: &mut Vec<u8>) {
        let words = |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect();
        let (kind, data): (u32, Vec<u8>) = match self {
            Self::NoteVersion(version) => (note::TYPE_VERSION, words(version)),
            Self::IsaVersion { version, vendor, architecture } => {
                let sizes = (vendor.len() as u32 + 1) | (architecture.len() as u32 + 1) << 16;
                let numbers: Vec<u8> = words(&[sizes, version[0], version[1], version[2]]);
                (
                    note::TYPE_ISA_VERSION,
                    [&numbers, vendor, &b"\0"[..], architecture, b"\0"].concat(),
                )
            }
            Self::IsaName(name) => (note::TYPE_ISA_NAME, name.clone()),
            Self::Metadata { block, text, reading, .. } => {
                let data =
                    if block.is_verbatim() { text.clone().into() } else { reading.to_note_data() };
                return reading.program.dialect.note(reading.program.version, &data).write(out);
            }
            _ => return,
        };
        Note { owner: OWNER_AMD, kind, data: &data }.write(out);
    }

    /// What is wrong with a block of metadata. Only what LLVM refuses too is an error.
    pub(super) fn findings(&self, machine: &Machine) -> Vec<Problem> {
        let Self::Metadata { block, reading, .. } = self else { return Vec::new() };
        let of_keys = if block.is_verbatim() { Severity::Warning } else { Severity::Error };
        let keys = reading.problems.iter().cloned().map(|problem| (problem, of_keys));
        let values = reading.program.check(machine).into_iter().map(|p| (p, Severity::Warning));
        let graded = keys.chain(values).map(|(mut problem, severity)| {
            problem.severity = severity;
            problem
        });
        graded.collect()
    }
}

fn function(operands: &[Operand]) -> Result<Function, Vec<Problem>> {
    let mut function = Function::new(operands[0].text());
    let mut problems = Vec::new();
    let mut rest = operands[1..].iter();
    while let Some(operand) = rest.next() {
        let name = operand.text();
        let item = match operand.role {
            Role::Entry(kind) if kind.payload() == Payload::Symbol => Ok(Item::Symbol(kind, &name)),
            Role::Entry(kind) if kind.payload() == Payload::String => {
                Ok(Item::String(kind, operand.bytes()))
            }
            Role::Entry(kind) => operand.u32().map(|number| Item::Number(kind, number)),
            _ => {
                let payload = rest.next().map_or(&[][..], Operand::bytes);
                operand.number_in(0..=255).map(|code| Item::Other(code as u8, payload))
            }
        };
        let refuse = |cause: info::WriteError| operand.error(cause.to_string());
        match item.and_then(|item| item.validate().map(|()| item).map_err(refuse)) {
            Ok(item) => function.push(item),
            Err(problem) => problems.push(problem),
        }
    }
    if problems.is_empty() { Ok(function) } else { Err(problems) }
}

fn header(directive: &Directive, platform: &Platform) -> Result<Meaning, Vec<Problem>> {
    let version = match platform.target {
        Some(_) => platform.isa_version(directive.span.start).map_err(|problem| vec![problem])?,
        None => [0; 3],
    };
    let mut header = Header::new(version);
    if platform.is_early {
        header.set(Field::VERSION_MINOR, 1);
    }
    if platform.wave_size == Some(WaveSize::Wave64) {
        header.set(Field::WAVE32, 0);
        header.set(Field::WAVE_SIZE_LOG2, 6);
    }
    let (mut kernel, mut problems) = (None, Vec::new());
    for operand in &directive.operands {
        let Role::Field(field) = operand.role else {
            kernel = Some(operand.text().into());
            continue;
        };
        match operand.number_in(field.range()) {
            Ok(number) => {
                header.set(field, number as u64);
                let contradiction =
                    platform.target.and_then(|it| lack(it.processor, field, number));
                problems.extend(contradiction.map(|message| operand.error(message)));
            }
            Err(problem) => problems.push(problem),
        }
    }
    if problems.is_empty() {
        Ok(Meaning::Header { kernel, header: header.into() })
    } else {
        Err(problems)
    }
}

/// What the processor lacks of that which this value of a header's field asks for.
fn lack(processor: Processor, field: Field, value: i64) -> Option<String> {
    let lanes = match field {
        Field::WAVE_SIZE_LOG2 if matches!(value, 5 | 6) => 1 << value,
        Field::WAVE32 => 64 >> value,
        Field::WGP_MODE | Field::MEM_ORDERED | Field::FORWARD_PROGRESS => {
            let is_early = value != 0 && processor.generation() < 10;
            return is_early
                .then(|| format!("{processor} has no such mode, which came with gfx10"));
        }
        Field::DX10_CLAMP | Field::IEEE_MODE => {
            let is_late = value != 0 && processor.generation() >= 12;
            return is_late.then(|| format!("{processor} has no such mode, which went with gfx12"));
        }
        _ => return None,
    };
    let is_supported = processor.supports(WaveSize::from_lanes(lanes)?);
    (!is_supported).then(|| format!("{processor} has no waves of {lanes} lanes"))
}

fn metadata(
    file: &File,
    block: Block,
    yaml: &Operand,
    platform: &Platform,
) -> Result<Meaning, Problem> {
    let text = yaml.text();
    let reading = read_yaml_as(&text, yaml.span.start, |document| {
        let detected = Dialect::detect(document);
        match block {
            Block::Runtime | Block::HsaRuntime => {
                detected.filter(|dialect| !dialect.is_msgpack()).or(Some(Dialect::Runtime))
            }
            Block::V2Early => Some(Dialect::V2Early),
            Block::V2 => Some(Dialect::V2),
            Block::MessagePack => match detected.filter(|dialect| dialect.is_msgpack()) {
                Some(Dialect::V5) | None if platform.version == 6 => Some(Dialect::V6),
                detected => detected.or(Some(Dialect::V5)),
            },
        }
    });
    let reading = reading?.into();
    let typed =
        if file.code[yaml.span.clone()] == text { &file.typed[yaml.span.clone()] } else { &text };
    let text = if block.is_verbatim() { without_comments(typed, &text) } else { String::new() };
    Ok(Meaning::Metadata { block, text, reading })
}

/// The lines as typed, less the spaces and the lines that blanked comments leave in `code`.
fn without_comments(typed: &str, code: &str) -> String {
    let lines = typed.lines().zip(code.lines()).filter_map(|(typed, code)| {
        if typed == code {
            Some(code)
        } else {
            Some(code.trim_end()).filter(|rest| !rest.is_empty())
        }
    });
    lines.flat_map(|line| [line, "\n"]).collect()
}

fn lds(
    name: &Operand,
    size: &Operand,
    align: Option<&Operand>,
    platform: &Platform,
) -> Result<Meaning, Problem> {
    let limit = platform.target.map_or(u32::MAX, |target| target.processor.lds_limit());
    let size = size.number_in(0..=limit.into())? as u32;
    let align = match align {
        Some(operand) => Some(operand.number_in(0..=1 << 30)? as u32)
            .filter(|align| align.is_power_of_two())
            .ok_or_else(|| operand.error("alignment must be a power of two"))?,
        None => 4,
    };
    Ok(Meaning::Lds { name: name.text().into(), size, align })
}
