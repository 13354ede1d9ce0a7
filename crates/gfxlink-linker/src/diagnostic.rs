//! Errors and warnings: what went wrong, along which calls, and what to do about it.

use std::fmt::{self, Display};

use gfxlink_abi::names::{demangle, printable};

/// Whether a diagnostic stops the link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// The link is refused.
    Error,
    /// The output is right, but may not be what was wanted.
    Warning,
}

macro_rules! causes {
    ($($(#[$doc:meta])+ $variant:ident = $name:literal,)+) => {
        /// The kind of problem.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Cause {
            $($(#[$doc])+ $variant,)+
        }

        impl Cause {
            /// A name that stays the same in later releases, such as `launch-budget`.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)+
                }
            }
        }
    };
}

causes! {
    /// An input is damaged, or is no AMD GPU object.
    BadInput = "bad-input",
    /// Inputs are built for different processors, features or code object versions.
    TargetMismatch = "target-mismatch",
    /// Two files define one name.
    DuplicateSymbol = "duplicate-symbol",
    /// No file defines a name.
    UndefinedSymbol = "undefined-symbol",
    /// A reference cannot be expressed in a code object.
    Relocation = "relocation",
    /// A call enters or leaves code whose needs are not recorded.
    MissingRecord = "missing-record",
    /// A function's instructions take more than its record states.
    WrongRecord = "wrong-record",
    /// A kernel's registers leave no room for its largest workgroup.
    LaunchBudget = "launch-budget",
    /// A function names more registers than the processor has.
    RegisterLimit = "register-limit",
    /// A kernel needs more stack than a lane can have.
    StackLimit = "stack-limit",
    /// A kernel's stack has no fixed size.
    DynamicStack = "dynamic-stack",
    /// A kernel needs more LDS than a workgroup can have.
    LdsLimit = "lds-limit",
    /// The address of an LDS variable is stored in data.
    LdsInData = "lds-in-data",
    /// A kernel loses occupancy because it shares the start of dynamic LDS with a larger one.
    LdsPadding = "lds-padding",
    /// A kernel needs too many named barriers, or a barrier's name is ambiguous.
    Barriers = "barriers",
    /// A kernel reaches code of the other wave size.
    WaveSize = "wave-size",
    /// `printf` formats of several files cannot be merged.
    Printf = "printf",
    /// The link is beyond one of the linker's own limits.
    Limit = "limit",
}

/// An error or a warning. It displays as several lines, without a label.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diagnostic {
    /// Whether it stops the link.
    pub severity: Severity,
    /// The kind of problem.
    pub cause: Cause,
    /// The symbol of the kernel that it is about, if it is about one.
    pub kernel: Option<String>,
    /// One line that says what is wrong.
    pub message: String,
    /// The calls that lead from the kernel to the cause.
    pub chains: Vec<Vec<Step>>,
    /// Further facts.
    pub notes: Vec<String>,
    /// The remedy.
    pub help: Option<String>,
}

/// A function in a chain of calls.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Step {
    /// The function's symbol, or its place if it has none.
    pub function: String,
    /// The input that defines it.
    pub file: String,
    /// What it adds, such as `24 VGPRs`.
    pub detail: String,
    /// Whether the step before calls it through a pointer.
    pub indirect: bool,
    /// How many functions are left out before this one, in a long chain.
    pub skipped: usize,
}

impl Diagnostic {
    pub(crate) fn new(cause: Cause, message: impl Display) -> Self {
        Self {
            severity: Severity::Error,
            cause,
            kernel: None,
            message: message.to_string(),
            chains: Vec::new(),
            notes: Vec::new(),
            help: None,
        }
    }

    pub(crate) fn in_file(cause: Cause, file: &str, message: impl Display) -> Self {
        Self::new(cause, format_args!("{file}: {message}"))
    }

    pub(crate) fn kernel(mut self, symbol: &[u8]) -> Self {
        self.kernel = Some(text(symbol));
        self
    }

    pub(crate) fn chain(mut self, steps: Vec<Step>) -> Self {
        if !steps.is_empty() {
            self.chains.push(steps);
        }
        self
    }

    pub(crate) fn note(mut self, note: impl Display) -> Self {
        self.notes.push(note.to_string());
        self
    }

    /// Gives the mangled name too, which is what object files are searched for.
    pub(crate) fn symbol(self, symbol: &[u8]) -> Self {
        let symbol = text(symbol);
        if demangle(&symbol) == symbol {
            self
        } else {
            self.note(format!("its symbol is {symbol}"))
        }
    }

    pub(crate) fn help(mut self, help: impl Display) -> Self {
        self.help = Some(help.to_string());
        self
    }
}

pub(crate) fn text(bytes: &[u8]) -> String {
    // The strict check is the faster one.
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes).into(), Into::into)
}

/// A symbol as people read it: demangled, between backticks.
pub(crate) fn quoted(symbol: &[u8]) -> String {
    format!("`{}`", demangle(&text(symbol)))
}

/// Longer names push the other columns along, instead of widening every row.
const WIDEST_COLUMN: usize = 60;

fn write_chain(out: &mut fmt::Formatter<'_>, chain: &[Step]) -> fmt::Result {
    let label = |(depth, step): (usize, &Step)| {
        let branch = if depth == 0 { String::new() } else { "  ".repeat(depth - 1) + "└ " };
        let skipped = match step.skipped {
            0 => String::new(),
            count => format!("({count} more calls) "),
        };
        let pointer = if step.indirect { "(by pointer) " } else { "" };
        printable(&format!("{branch}{skipped}{pointer}{}", demangle(&step.function))).into_owned()
    };
    let labels: Vec<_> = chain.iter().enumerate().map(label).collect();
    let width = |text: &String| text.chars().count().min(WIDEST_COLUMN);
    let label_width = labels.iter().map(width).max().unwrap_or(0);
    let file_width = chain.iter().map(|step| width(&step.file)).max().unwrap_or(0);
    let detail_width = chain.iter().map(|step| width(&step.detail)).max().unwrap_or(0);
    for (label, step) in labels.iter().zip(chain) {
        let (file, detail) = (printable(&step.file), printable(&step.detail));
        let row = format!("{label:label_width$}  {file:file_width$}  {detail:>detail_width$}");
        write!(out, "\n  {}", row.trim_end())?;
    }
    Ok(())
}

impl Display for Diagnostic {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&printable(&self.message))?;
        self.chains.iter().try_for_each(|chain| write_chain(out, chain))?;
        self.notes.iter().try_for_each(|note| write!(out, "\nnote: {}", printable(note)))?;
        self.help.iter().try_for_each(|help| write!(out, "\nhelp: {}", printable(help)))
    }
}
