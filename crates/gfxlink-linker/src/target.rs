//! The one target that all inputs must agree on.

use gfxlink_abi::target::{Feature, Processor, Target};
use hashbrown::HashMap;

use crate::diagnostic::{Cause, Diagnostic};
use crate::parse::{Object, Objects};
use crate::report::Report;

/// The top byte of `e_flags` counts the revisions of a generic processor.
const GENERIC_VERSION: u32 = 0xff00_0000;
const FIRST_HSA_GENERATION: u8 = 7;
const DEFAULT_CODE_OBJECT_VERSION: u8 = 6;

#[derive(Clone, Copy)]
pub(crate) struct Platform {
    pub(crate) target: Target,
    pub(crate) code_object_version: u8,
    generic_version: u32,
}

impl Platform {
    pub(crate) fn processor(&self) -> Processor {
        self.target.processor
    }

    pub(crate) fn e_flags(&self) -> u32 {
        self.target.e_flags(self.code_object_version) | self.generic_version
    }

    fn of(object: &Object<'_>) -> Result<Self, Box<Diagnostic>> {
        let (e_flags, code_object_version) =
            (object.header.e_flags, object.header.code_object_version);
        if code_object_version < 4 && !object.is_finished() {
            return Err(object.damaged(format!(
                "code object version {code_object_version} has no place for what records say; \
                 assemble it with --code-object-version 4, 5 or 6"
            )));
        }
        if code_object_version == 2 && e_flags == 0 {
            let cause = "this early version 2 object names no processor in its header; \
                         link it with `ld.lld -shared`";
            return Err(object.damaged(cause));
        }
        let mut target = Target::from_e_flags(e_flags, code_object_version)
            .map_err(|error| object.damaged(error))?;
        for feature in [&mut target.xnack, &mut target.sramecc] {
            // Before version 4, a feature that is not on is off.
            if code_object_version < 4 && *feature == Feature::Any {
                *feature = Feature::Off;
            }
        }
        if target.processor.generation() < FIRST_HSA_GENERATION {
            return Err(object.damaged(format!("the HSA runtime does not run on {target}")));
        }
        Ok(Self { target, code_object_version, generic_version: e_flags & GENERIC_VERSION })
    }

    /// For a link with no objects, which a program without device code leads to.
    fn of_request(target: Target) -> Self {
        let generic_version = u32::from(target.processor.is_generic()) << 24;
        Self { target, code_object_version: DEFAULT_CODE_OBJECT_VERSION, generic_version }
    }

    fn versions(&self) -> String {
        let generic = match self.generic_version >> 24 {
            0 => String::new(),
            version => format!(" with generic version {version}"),
        };
        format!("code object version {}{generic}", self.code_object_version)
    }
}

fn merged(a: Target, b: Target) -> Option<Target> {
    let mut merged = a;
    merged.xnack = a.xnack.merge(b.xnack)?;
    merged.sramecc = a.sramecc.merge(b.sramecc)?;
    (a.processor == b.processor).then_some(merged)
}

pub(crate) fn merge(
    objects: &Objects<'_>,
    requested: Option<Target>,
    report: &mut Report,
) -> Result<Platform, Report> {
    let platforms = report.gather(objects.iter().map(Platform::of))?;
    let mut files = objects.iter().map(|object| object.name).zip(platforms).peekable();
    let Some(&(first_name, first)) = files.peek() else {
        let nothing = || Diagnostic::new(Cause::BadInput, "there is no AMD GPU object to link");
        return requested.map(Platform::of_request).ok_or_else(|| nothing().into());
    };
    let mut result = first;
    // Each input that narrowed the target, so that a conflict can name the other side.
    let mut deciders = Vec::from_iter(requested.map(|target| ("the link", target)));
    for (name, platform) in files {
        let mismatch = |this: String, other: &str, that: String| {
            let message = format!("{name} is built for {this}, but {other} for {that}");
            Diagnostic::new(Cause::TargetMismatch, message)
        };
        let target = platform.target;
        if let Some(&(other, theirs)) = deciders.iter().find(|d| merged(d.1, target).is_none()) {
            report.error(|| {
                mismatch(target.to_string(), other, theirs.to_string())
                    .help("compile every file with the same --offload-arch or -mcpu")
            });
        } else if (platform.code_object_version, platform.generic_version)
            != (first.code_object_version, first.generic_version)
        {
            report.error(|| {
                mismatch(platform.versions(), first_name, first.versions())
                    .help("compile every file with the same -mcode-object-version; `gfxlink asm` takes --code-object-version")
            });
        } else if deciders.iter().all(|decider| decider.1 != target) {
            deciders.push((name, target));
        }
        if let Some(target) = merged(result.target, target) {
            result.target = target;
        }
    }
    if result.code_object_version == 2 {
        check_notes(objects, report);
    }
    report.checkpoint().map(|()| result)
}

/// The notes of version 2 are copied, not merged, and a loader reads one of each type.
fn check_notes(objects: &Objects<'_>, report: &mut Report) {
    let mut first_of_type = HashMap::new();
    for object in objects.iter() {
        for note in object.version_2_notes() {
            let (first, data) = *first_of_type.entry(note.kind).or_insert((object.name, note.data));
            if data != note.data {
                let message = format!(
                    "{first} and {} have different notes of type {}",
                    object.name, note.kind
                );
                report.error(|| {
                    Diagnostic::new(Cause::TargetMismatch, message)
                        .note("the metadata of code object version 2 cannot be merged")
                        .help("link each file alone, or assemble them as one with one block of metadata")
                });
            }
        }
    }
}
