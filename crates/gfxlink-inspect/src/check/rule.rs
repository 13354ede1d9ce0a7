//! The rules by name. `docs/inspecting.md` says what each finds.

use std::fmt;

use serde::Serialize;

macro_rules! rules {
    ($($variant:ident = $name:literal,)+) => {
        /// The kind of a finding.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
        #[non_exhaustive]
        pub enum Rule {
            $(#[doc = concat!("`", $name, "`")] #[serde(rename = $name)] $variant,)+
        }

        impl Rule {
            /// Every rule.
            pub fn all() -> impl Iterator<Item = Self> {
                [$(Self::$variant),+].into_iter()
            }

            /// A name that stays the same in later releases, such as `launch-budget`.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)+
                }
            }
        }
    };
}

rules! {
    DescriptorTooSmall = "descriptor-too-small",
    MetadataTooSmall = "metadata-too-small",
    LaunchBudget = "launch-budget",
    LdsLimit = "lds-limit",
    ScratchLimit = "scratch-limit",
    ScratchDisabled = "scratch-disabled",
    DynamicStack = "dynamic-stack",
    WaveSize = "wave-size",
    Metadata = "metadata",
    UnknownProcessor = "unknown-processor",
    DroppedNote = "dropped-note",
    MissingDescriptor = "missing-descriptor",
    MissingMetadata = "missing-metadata",
    DuplicateKernel = "duplicate-kernel",
    EntryPoint = "entry-point",
    Stripped = "stripped",
    DuplicateSymbol = "duplicate-symbol",
    SymbolSection = "symbol-section",
    Relocation = "relocation",
    UnresolvedSymbol = "unresolved-symbol",
    Sections = "sections",
    Segments = "segments",
    Constructors = "constructors",
    BundleId = "bundle-id",
    BundleTable = "bundle-table",
    Budget = "budget",
    BudgetUnmatched = "budget-unmatched",
    BudgetUnproven = "budget-unproven",
    CodeRegisters = "code-registers",
    CodeMetadata = "code-metadata",
    CodeStack = "code-stack",
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
