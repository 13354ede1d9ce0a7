//! The link's input files: finding libraries, mapping files, and listing archives' members.

use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gfxlink_linker::Input;
use object::archive;
use object::read::archive::ArchiveFile;
use rayon::prelude::*;

use super::request::{Operand, Request};

use crate::failure::{Failure, Outcome};
use crate::input::{self, Contents};
use crate::{binaries, mapping, terminal, words};

/// This many files are worth threads, however small they are.
pub(super) const MANY: usize = 8;

enum Source {
    /// Within the operand's own file.
    Within(Range<usize>),
    /// A thin archive's member.
    Beside(Contents),
}

struct Opened {
    contents: Contents,
    members: Vec<(String, Source)>,
    lazy: bool,
}

impl Opened {
    fn all_contents(&self) -> impl Iterator<Item = &Contents> {
        let beside = self.members.iter().filter_map(|(_, source)| match source {
            Source::Beside(contents) => Some(contents),
            Source::Within(_) => None,
        });
        beside.chain([&self.contents])
    }
}

pub(crate) struct Files(Vec<Opened>);

impl Files {
    pub(super) fn open(request: &Request) -> Outcome<Self> {
        let open = |operand| open(operand, request);
        let results: Vec<_> = match &request.operands[..] {
            few if few.len() < MANY => few.iter().map(open).collect(),
            many => many.par_iter().map(open).collect(),
        };
        let (mut files, mut failures) = (Vec::with_capacity(results.len()), 0);
        let limit =
            Some(request.options.error_limit).filter(|&limit| limit > 0).unwrap_or(usize::MAX);
        for result in results {
            match result {
                Ok(file) => files.push(file),
                Err(failure) if failures < limit => {
                    failures += 1;
                    failure.report();
                }
                Err(_) => failures += 1,
            }
        }
        if failures > limit {
            terminal::note(format_args!(
                "{} cannot be read",
                words::count(failures - limit, "more file")
            ));
        }
        if failures == 0 { Ok(Self(files)) } else { Err(Failure::Reported) }
    }

    /// A mapping shows whatever is written to its file, and the link must have seen one state of it.
    pub(super) fn check_unchanged(&self) -> Outcome {
        let changed = self
            .0
            .par_iter()
            .find_map_first(|file| file.all_contents().find_map(Contents::changed_file));
        changed.map_or(Ok(()), |path| {
            Err(Failure::at(
                path,
                "the file changed during the link\nhelp: let whatever writes it finish first",
            ))
        })
    }

    pub(super) fn release_pages(&self) {
        let all = self.0.iter().flat_map(Opened::all_contents);
        mapping::release_pages(&all.filter_map(Contents::mapping).collect::<Vec<_>>());
    }

    pub(crate) fn inputs(&self) -> Vec<Input<'_>> {
        let members = self.0.iter().flat_map(|file| file.members.iter().map(move |m| (file, m)));
        let inputs = members.map(|(file, (name, source))| {
            let bytes = match source {
                Source::Within(range) => &file.contents[range.clone()],
                Source::Beside(contents) => contents,
            };
            if file.lazy { Input::lazy(name, bytes) } else { Input::object(name, bytes) }
        });
        inputs.collect()
    }
}

fn open(operand: &Operand, request: &Request) -> Outcome<Opened> {
    let path = if operand.is_library {
        find_library(&operand.name, &request.library_folders)?
    } else {
        operand.name.clone().into()
    };
    let contents = open_input(&path, request)?;
    let position = operand.position;
    if contents.starts_with(&archive::MAGIC) || contents.starts_with(&archive::THIN_MAGIC) {
        let members = members(&path, &contents, request)?;
        return Ok(Opened { contents, members, lazy: !position.whole_archive });
    }
    let members = vec![(path.display().to_string(), Source::Within(0..contents.len()))];
    Ok(Opened { contents, members, lazy: position.in_library && !position.whole_archive })
}

/// The map and the optimisation record must not replace an input. The output may, as with `ld.lld`.
fn open_input(path: &Path, request: &Request) -> Outcome<Contents> {
    for other in request.map.iter().chain(&request.lto.record) {
        binaries::protect_inputs(&[path.into()], other)?;
    }
    input::open(path)
}

fn find_library(name: &OsStr, folders: &[PathBuf]) -> Outcome<PathBuf> {
    let file = match name.as_bytes().strip_prefix(b":") {
        Some(exact) => exact.to_vec(),
        None => [b"lib", name.as_bytes(), b".a"].concat(),
    };
    let file = OsStr::from_bytes(&file);
    folders.iter().map(|folder| folder.join(file)).find(|path| path.is_file()).ok_or_else(|| {
        let searched = match folders {
            [] => "no folder was given".into(),
            _ => format!(
                "it is not in {}",
                words::list(folders.iter().map(|folder| folder.display()))
            ),
        };
        let (name, file) = (name.display(), file.display());
        Failure::Error(format!(
            "-l{name}: cannot find {file}: {searched}\nhelp: give its folder with -L"
        ))
    })
}

fn members(path: &Path, contents: &[u8], request: &Request) -> Outcome<Vec<(String, Source)>> {
    let damaged = |error| Failure::at(path, format_args!("the archive is damaged: {error}"));
    let archive = ArchiveFile::parse(contents).map_err(damaged)?;
    let members = archive.members().map(|member| {
        let member = member.map_err(damaged)?;
        let name = Path::new(OsStr::from_bytes(member.name()));
        let source = if member.is_thin() {
            let beside = path.parent().unwrap_or(path).join(name);
            Source::Beside(open_input(&beside, request).map_err(|failure| match failure {
                Failure::Error(message) => Failure::at(path, message),
                other => other,
            })?)
        } else {
            let (start, size) =
                (member.file_range().0 as usize, member.data(contents).map_err(damaged)?.len());
            Source::Within(start..start + size)
        };
        Ok((format!("{}({})", path.display(), name.display()), source))
    });
    members.collect()
}
