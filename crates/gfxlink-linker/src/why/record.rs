//! The record that a link leaves for `why`: the call graph that the kernels reach.
//!
//! After the magic and the version, everything is an unsigned LEB128 number, and a string is its
//! length and its bytes. `docs/design.md` lists the fields.

use crate::Analysis;
use crate::diagnostic::text;
use crate::functions::Function;
use crate::graph::Graph;
use crate::ids::{FileId, Id, IdVec, NodeId, VariableId};
use crate::needs::{Needs, Traits};
use crate::parse::symbols::Spot;
use crate::resolve::variables::VariableKind;

use super::RecordError;

const MAGIC: &[u8] = b"gfxlink why\0";
const VERSION: u64 = 1;
const KINDS: [VariableKind; 3] =
    [VariableKind::Static, VariableKind::Dynamic, VariableKind::Barrier];

pub(super) struct Variable {
    pub(super) name: String,
    pub(super) kind: VariableKind,
    pub(super) size: u32,
    pub(super) align: u32,
    pub(super) offset: u32,
}

pub(super) struct Kernel {
    pub(super) name: String,
    pub(super) node: NodeId,
    pub(super) is_finished: bool,
    pub(super) reserved_lds: u32,
    pub(super) lds: u32,
}

#[derive(Default)]
pub(super) struct Record {
    pub(super) files: Vec<String>,
    pub(super) variables: IdVec<VariableId, Variable>,
    pub(super) kernels: Vec<Kernel>,
    /// Each function's file and address. The graph's nodes after these are hubs.
    pub(super) functions: IdVec<NodeId, (u32, Option<u64>)>,
    pub(super) graph: Graph,
}

struct Writer(Vec<u8>);

impl Writer {
    #[inline]
    fn number(&mut self, value: impl Into<u64>) {
        let mut value = value.into();
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
    }

    fn count(&mut self, count: usize) {
        self.number(count as u64);
    }

    fn string(&mut self, bytes: &[u8]) {
        self.count(bytes.len());
        self.0.extend_from_slice(bytes);
    }

    #[inline]
    fn list<I: Id>(&mut self, ids: &[I]) {
        self.count(ids.len());
        ids.iter().for_each(|id| self.count(id.index()));
    }
}

/// A file's name without what differs between two builds of it: its folder, and the six hex digits
/// in the names of clang's temporary files.
pub(crate) fn stable_name(name: &str) -> String {
    let without_folder = |path: &'_ str| path.rsplit('/').next().unwrap_or(path).to_owned();
    let stable = |path: &str| {
        let name = without_folder(path);
        let Some((stem, rest)) = name.rsplit_once('-') else { return name };
        let is_digit = |byte: &u8| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
        match rest.as_bytes().split_at_checked(6) {
            Some((digits, [b'.', ..])) if digits.iter().all(is_digit) => {
                format!("{stem}{}", &rest[6..])
            }
            _ => name,
        }
    };
    match name.strip_suffix(')').and_then(|name| name.rsplit_once('(')) {
        Some((archive, member)) => format!("{}({})", stable(archive), stable(member)),
        None => stable(name),
    }
}

/// The record, in chunks.
pub(crate) fn encode(
    analysis: &Analysis<'_>,
    address: impl Fn(FileId, Spot) -> Option<u64> + Sync,
    file_name: fn(&str) -> String,
) -> Vec<Vec<u8>> {
    let Analysis { program, calls, placement, .. } = analysis;
    let mut head = Writer(MAGIC.into());
    head.number(VERSION);
    head.count(program.symbols.variables.len());
    for (id, variable) in program.symbols.variables.entries() {
        head.string(variable.name);
        head.count(KINDS.iter().position(|&kind| kind == variable.kind()).unwrap_or(0));
        [variable.size, variable.align, placement.offsets[id]]
            .into_iter()
            .for_each(|n| head.number(n));
    }
    head.count(analysis.roots.len());
    for (root, kernel) in analysis.roots.iter().zip(&analysis.kernels) {
        head.string(kernel.name.as_bytes());
        let reserved =
            program.copy_of(root).descriptor.get(gfxlink_abi::descriptor::Field::LDS_SIZE);
        [root.node.0, root.is_finished.into(), reserved, kernel.lds]
            .into_iter()
            .for_each(|n| head.number(n));
    }
    let files = program.functions.of_file.par_map(|file, functions| {
        functions.fetch();
        let mut out = Writer(Vec::with_capacity(64 + functions.list.len() * 32));
        // An object that was compiled from several sources stands for one file for each run of them.
        let source = |function: &Function| program.objects[file].source_of(function.symbol);
        let mut runs = functions.list.chunk_by(|a, b| source(a) == source(b));
        let (mut count, mut next_run) = (0, 0);
        for (index, function) in (0..).zip(&functions.list) {
            if let Some(run) = (index == next_run).then(|| runs.next()).flatten() {
                out.string(file_name(source(function)).as_bytes());
                out.count(run.len());
                (count, next_run) = (count + 1, index + run.len() as u32);
            }
            let node = functions.node(index);
            if calls.components.of(node).is_none() && !function.is_kernel {
                out.count(0);
                continue;
            }
            out.number(address(file, function.start).map_or(1, |address| address + 2));
            let Needs { stack, vgprs, agprs, sgprs, traits } = calls.own(node);
            out.number(stack);
            [vgprs, agprs, sgprs, traits.0].into_iter().for_each(|number| out.number(number));
            // A kernel that lost to another file's copy is not reached, and leads nowhere.
            let is_reached = calls.components.of(node).is_some();
            out.list(if is_reached { calls.callees(node) } else { &[] });
            out.list(calls.uses(node));
        }
        (count, out.0)
    });
    let (counts, files): (Vec<usize>, Vec<_>) = files.into_iter().unzip();
    head.count(counts.iter().sum());
    let mut hubs = Writer(Vec::new());
    hubs.count(calls.graph.own.len() - program.functions.count);
    for hub in calls.graph.own.ids().skip(program.functions.count) {
        hubs.list(if calls.components.of(hub).is_some() { calls.callees(hub) } else { &[] });
    }
    [head.0].into_iter().chain(files).chain([hubs.0]).collect()
}

/// Every item takes at least a byte, so a false count runs out of bytes before it costs memory.
struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn number<N: TryFrom<u64>>(&mut self) -> Option<N> {
        crate::parse::leb128(&mut self.0)?.try_into().ok()
    }

    fn string(&mut self) -> Option<String> {
        let length: usize = self.number()?;
        self.0.split_off(..length).map(text)
    }

    fn list<I: Id>(&mut self) -> Option<Vec<I>> {
        (0..self.number::<u32>()?).map(|_| Some(I::new(self.number::<u32>()? as usize))).collect()
    }

    fn record(&mut self) -> Option<Record> {
        let mut record = Record::default();
        for _ in 0..self.number::<u32>()? {
            let (name, kind) = (self.string()?, *KINDS.get(self.number::<usize>()?)?);
            let (size, align, offset) = (self.number()?, self.number()?, self.number()?);
            record.variables.push(Variable { name, kind, size, align, offset });
        }
        for _ in 0..self.number::<u32>()? {
            let (name, node, is_finished) =
                (self.string()?, NodeId(self.number()?), self.number::<u8>()? != 0);
            let (reserved_lds, lds) = (self.number()?, self.number()?);
            record.kernels.push(Kernel { name, node, is_finished, reserved_lds, lds });
        }
        for file in 0..self.number::<u32>()? {
            record.files.push(self.string()?);
            for _ in 0..self.number::<u32>()? {
                self.function(file, &mut record)?;
            }
        }
        for _ in 0..self.number::<u32>()? {
            record.graph.add(Needs::default(), self.list()?, Vec::new());
        }
        let Record { graph, variables, kernels, functions, .. } = &record;
        let is_whole = graph.callees.all_items().iter().all(|node| node.index() < graph.own.len())
            && graph.uses.all_items().iter().all(|variable| variable.index() < variables.len())
            && kernels.iter().all(|kernel| kernel.node.index() < functions.len());
        is_whole.then_some(record)
    }

    fn function(&mut self, file: u32, record: &mut Record) -> Option<()> {
        let address: u64 = self.number()?;
        record.functions.push((file, address.checked_sub(2)));
        if address == 0 {
            record.graph.add(Needs::default(), Vec::new(), Vec::new());
            return Some(());
        }
        let (stack, vgprs, agprs, sgprs) =
            (self.number()?, self.number()?, self.number()?, self.number()?);
        let needs = Needs { stack, vgprs, agprs, sgprs, traits: Traits(self.number()?) };
        record.graph.add(needs, self.list()?, self.list()?);
        Some(())
    }
}

pub(super) fn decode(bytes: &[u8]) -> Result<Record, RecordError> {
    let mut reader = Reader(bytes.strip_prefix(MAGIC).ok_or(RecordError::Damaged)?);
    match reader.number().ok_or(RecordError::Damaged)? {
        VERSION => reader.record().ok_or(RecordError::Damaged),
        later => Err(RecordError::UnknownVersion(later)),
    }
}
