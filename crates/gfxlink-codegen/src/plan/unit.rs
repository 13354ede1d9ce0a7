//! A unit: all that decides the text which one run of the compiler gets.

use std::collections::BTreeSet;

use serde::Serialize;

use super::facts::Constructor;
use super::names::{lasting, stem};
use super::steering::Limits;
use crate::graph::Node;
use crate::ir::{Kind, Visibility, unescape};
use crate::key::Key;
use crate::read::Used;
use crate::resolve::Program;

/// How a unit stands to the rest of the program's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Form {
    /// It holds all the code that its kernels can run.
    Closed,
    /// It has copies of functions whose address is taken. It is closed if the optimiser leaves no
    /// such address and no call through a pointer.
    Trial,
    /// Calls enter or leave it, so it is compiled with resource records.
    Open,
    /// It holds all the code that closed units do not.
    Together,
}

/// What a unit holds of a definition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) enum Role {
    /// The one definition in the link.
    Owned {
        visibility: Visibility,
        binding: &'static str,
        used: Used,
    },
    /// A copy that no other unit sees.
    Private,
    /// Another unit's definition, for the optimiser to inline or fold.
    Shown(Visibility),
    Imported(Visibility),
    /// A variable in LDS that the linker merges with its namesakes, and places.
    SharedLds,
}

#[derive(Clone, Debug)]
pub(crate) struct Member {
    pub(crate) node: Node,
    /// The symbol whose text it takes. For an imported function, that is a user's declaration.
    pub(crate) source: Node,
    /// As the IR spells it.
    pub(crate) name: String,
    pub(crate) role: Role,
    pub(crate) limits: Limits,
    /// Calls outside the unit would keep LTO from inlining it just for having one left.
    pub(crate) has_other_callers: bool,
    /// For each of its references, the position of the member that it leads to.
    pub(crate) targets: Vec<usize>,
}

#[derive(Clone)]
pub(crate) struct Unit {
    pub(crate) form: Form,
    pub(crate) has_records: bool,
    /// What it is there to define. They are its first members.
    pub(crate) roots: Vec<Node>,
    pub(crate) members: Vec<Member>,
    /// Each with its function's position among the members.
    pub(crate) constructors: Vec<(Constructor, usize)>,
    /// The positions of the members that the compiler may add calls to.
    pub(crate) helpers: Vec<usize>,
    /// Roughly how long it takes to compile.
    pub(crate) weight: u64,
}

impl Member {
    pub(crate) fn has_body(&self) -> bool {
        !matches!(self.role, Role::Imported(_))
    }

    /// Whether another unit or an object must define it, if the optimiser leaves a use of it.
    pub(crate) fn needs_owner(&self) -> bool {
        matches!(self.role, Role::Imported(_) | Role::Shown(_))
    }

    /// The hash of what its own file says of it.
    pub(crate) fn contents(&self, program: &Program) -> Key {
        let symbol = program.symbol(self.source);
        if self.has_body() { symbol.hash } else { symbol.signature }
    }

    /// What the plan says of it.
    pub(crate) fn treatment(&self) -> (Role, Limits, bool) {
        (self.role, self.limits, self.has_other_callers)
    }

    /// The name by which to recognise it in a later link.
    pub(crate) fn lasting_name<'a>(&self, program: &Program<'a>) -> &'a str {
        lasting(stem(program.symbol(self.node)))
    }
}

impl Unit {
    /// The positions of the files that it takes code from, or of those that it takes anything from.
    pub(crate) fn files(&self, program: &Program, only_code: bool) -> Vec<usize> {
        let is_counted = |member: &&Member| {
            !only_code || member.has_body() && program.symbol(member.source).is_code()
        };
        let mut seen = BTreeSet::new();
        let files =
            self.members.iter().filter(is_counted).map(|member| program.place(member.source).0);
        files.filter(|&file| seen.insert(file)).collect()
    }

    /// The entries of named metadata that go with its code, each once.
    pub(crate) fn lists<'a>(&self, program: &Program<'a>) -> Vec<&'a (String, String)> {
        let mut seen = BTreeSet::new();
        let entries =
            self.files(program, true).into_iter().flat_map(|it| &program.files[it].index.lists);
        entries.filter(|&entry| seen.insert(entry)).collect()
    }

    /// A hash of all that it holds. Two units with one key have the same text.
    pub(crate) fn key(&self, program: &Program) -> Key {
        let mut parts = Vec::new();
        let mut add = |part: &[u8]| {
            parts.extend(part.len().to_le_bytes());
            parts.extend(part);
        };
        add(format!(
            "{} {} {} {:?}",
            self.form == Form::Trial,
            self.has_records,
            self.members.len(),
            self.helpers
        )
        .as_bytes());
        let mut files = Vec::new();
        for member in &self.members {
            let (symbol, (file, position)) =
                (program.symbol(member.source), program.place(member.source));
            add(member.name.as_bytes());
            add(postcard::to_slice(&member.treatment(), &mut [0; 64]).expect("it is a few numbers"));
            add(&member.contents(program).bytes());
            add(&[program.status(member.node).is_optional.into()]);
            for (&target, edge) in member.targets.iter().zip(program.edges(member.source)) {
                let space = program.symbol(edge.declaration).address_space;
                add(&(target << 32 | space as usize).to_le_bytes());
            }
            for (list, text) in symbol.annotations.iter().filter(|_| member.has_body()) {
                add(format!("{list} {text}").as_bytes());
            }
            if member.has_body() && program.files[file].index.shares_metadata {
                files.extend((!files.contains(&file)).then_some(file));
                add(&program.files[file].contents.bytes());
                add(format!("{position} {:?}", files.iter().position(|&it| it == file)).as_bytes());
            }
        }
        for (entry, function) in &self.constructors {
            add(format!("{} {} {function}", entry.is_destructor, entry.priority).as_bytes());
        }
        self.lists(program)
            .iter()
            .for_each(|(list, text)| add(format!("{list} {text}").as_bytes()));
        Key::of(parts)
    }

    /// Whether its key covers whole files. Its text may then stay the same when its key does not.
    pub(crate) fn has_coarse_key(&self, program: &Program) -> bool {
        let mut held = self.members.iter().filter(|member| member.has_body());
        held.any(|member| program.file_of(member.source).index.shares_metadata)
    }

    /// No cache can know when its object is stale.
    pub(crate) fn reads_files(&self, program: &Program) -> bool {
        self.members.iter().any(|it| it.has_body() && program.symbol(it.source).reads_files())
    }

    /// The file whose place its object takes in the link.
    pub(crate) fn home(&self, program: &Program) -> usize {
        self.members.first().map_or(0, |member| program.place(member.node).0)
    }

    /// The symbol and the file of each function that is not from its home, sorted.
    pub(crate) fn sources(&self, program: &Program) -> Vec<(String, String)> {
        let home = self.home(program);
        let code =
            self.members.iter().filter(|it| it.has_body() && program.symbol(it.node).is_code());
        let guests = code.filter(|member| program.place(member.node).0 != home).map(|member| {
            let name = String::from_utf8_lossy(&unescape(&member.name)).into_owned();
            (name, program.file_of(member.node).label().to_owned())
        });
        let mut sources: Vec<_> = guests.collect();
        sources.sort_unstable();
        sources
    }

    /// What messages call it, such as "kernel `step` and 3 more (main.hip)".
    pub(crate) fn title(&self, program: &Program) -> String {
        let file = program.files[self.home(program)].label();
        let Some(&first) = self.roots.first() else {
            return if self.constructors.is_empty() {
                "an empty unit".into()
            } else {
                format!("the constructors ({file})")
            };
        };
        let name = program.describe(first);
        let first = match program.symbol(first).kind {
            Kind::Assembly => "the assembly".into(),
            Kind::Kernel => format!("kernel {name}"),
            Kind::Function => format!("function {name}"),
            _ => format!("variable {name}"),
        };
        match self.roots.len() - 1 {
            0 => format!("{first} ({file})"),
            more => format!("{first} and {more} more ({file})"),
        }
    }
}
