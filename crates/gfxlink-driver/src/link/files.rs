//! The link's input files: finding libraries, opening files, and listing archives' members.

use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gfxlink_abi::threads::{self, Grain};
use gfxlink_linker::Input;
use object::archive;
use object::read::archive::ArchiveFile;

use super::request::{Named, Operand, Request};
use crate::input::{self, Contents};
use crate::output::Inputs;
use crate::words::{self, shown};
use crate::{Error, Message, Result, Source, mapping};

/// This many files are worth threads, however small they are.
pub(super) const MANY: usize = 8;

enum Member {
    /// Within the operand's own file.
    Within(Range<usize>),
    /// A thin archive's member.
    Beside(PathBuf, Contents<'static>),
}

struct Opened<'a> {
    source: Source<'a>,
    contents: Contents<'a>,
    members: Vec<(String, Member)>,
    lazy: bool,
}

impl Opened<'_> {
    fn files(&self) -> impl Iterator<Item = (&Path, &Contents<'_>)> {
        let beside = self.members.iter().filter_map(|(_, member)| match member {
            Member::Beside(path, contents) => Some((&**path, contents)),
            Member::Within(_) => None,
        });
        [(self.source.name(), &self.contents)].into_iter().chain(beside)
    }
}

pub(super) struct Files<'a>(Vec<Opened<'a>>);

impl<'a> Files<'a> {
    pub(super) fn open(request: &Request<'a>) -> Result<Self> {
        let open = |operand| open(operand, request);
        let results: Vec<_> = match &request.operands[..] {
            few if few.len() < MANY => few.iter().map(open).collect(),
            many => threads::map(many.len(), Grain::Runs, |at| open(&many[at])),
        };
        let (mut files, mut errors) = (Vec::with_capacity(results.len()), Vec::new());
        for result in results {
            match result {
                Ok(file) => files.push(file),
                Err(error) => errors.push(error),
            }
        }
        if errors.len() <= 1 {
            return errors.pop().map_or(Ok(Self(files)), Err);
        }
        let limit =
            Some(request.options.error_limit).filter(|&limit| limit > 0).unwrap_or(usize::MAX);
        let mut messages: Vec<_> = errors.iter().take(limit).flat_map(Error::messages).collect();
        if let rest @ 1.. = errors.len().saturating_sub(limit) {
            messages.push(Message::note(
                "omitted",
                format_args!("{} cannot be read", words::count(rest, "more file")),
            ));
        }
        Err(Error::Problems(messages))
    }

    fn all(&self) -> impl Iterator<Item = (&Path, &Contents<'_>)> {
        self.0.iter().flat_map(Opened::files)
    }

    /// Those that are regular files.
    pub(super) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.all()
            .filter(|(path, contents)| contents.identity.is_some() && *path != "-")
            .map(|(path, _)| path)
    }

    pub(super) fn add_to(&self, inputs: &mut Inputs) {
        self.all().for_each(|(_, contents)| inputs.add(contents));
    }

    /// A mapping shows whatever is written to its file, and the link must have seen one state of it.
    pub(super) fn check_unchanged(&self) -> Result {
        fn changed<'s>(file: &'s Opened<'_>) -> Option<&'s Path> {
            file.files().find_map(|(_, contents)| contents.changed_file())
        }
        let changed = match &self.0[..] {
            few if few.len() < MANY => few.iter().find_map(changed),
            many => threads::map(many.len(), Grain::Runs, |at| changed(&many[at]))
                .into_iter()
                .flatten()
                .next(),
        };
        let cause = "the file changed during the link\nhelp: let whatever writes it finish first";
        changed.map_or(Ok(()), |path| Err(Error::at(path, cause)))
    }

    /// Lets go of the files' pages while `work` runs.
    pub(super) fn release_during<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        if self.0.len() < MANY {
            return work();
        }
        let maps = || self.all().filter_map(|(_, contents)| contents.mapping()).collect::<Vec<_>>();
        threads::join(work, || mapping::release_pages(&maps())).0
    }

    pub(super) fn inputs(&self) -> Vec<Input<'_>> {
        let members = self.0.iter().flat_map(|file| file.members.iter().map(move |m| (file, m)));
        let inputs = members.map(|(file, (name, member))| {
            let bytes = match member {
                Member::Within(range) => &file.contents[range.clone()],
                Member::Beside(_, contents) => contents,
            };
            if file.lazy { Input::lazy(name, bytes) } else { Input::object(name, bytes) }
        });
        inputs.collect()
    }
}

fn open<'a>(
    Operand { named, position }: &Operand<'a>,
    request: &Request<'_>,
) -> Result<Opened<'a>> {
    let source = match named {
        Named::Source(source) => source.clone(),
        Named::Library(name) => find_library(name, request)?.into(),
    };
    let contents = source.open()?;
    let is_archive =
        contents.starts_with(&archive::MAGIC) || contents.starts_with(&archive::THIN_MAGIC);
    let members = match is_archive {
        true => members(source.name(), &contents)?,
        false => vec![(source.name().display().to_string(), Member::Within(0..contents.len()))],
    };
    let lazy = (is_archive || position.in_library) && !position.whole_archive;
    Ok(Opened { source, contents, members, lazy })
}

fn find_library(name: &OsStr, request: &Request<'_>) -> Result<PathBuf> {
    let file = match name.as_bytes().strip_prefix(b":") {
        Some(exact) => exact.to_vec(),
        None => [b"lib", name.as_bytes(), b".a"].concat(),
    };
    let file = OsStr::from_bytes(&file);
    let folders =
        request.library_folders.iter().map(|folder| match folder.as_os_str().as_bytes() {
            [b'=', rest @ ..] => {
                OsStr::from_bytes(&[request.sysroot.as_os_str().as_bytes(), rest].concat()).into()
            }
            _ => folder.clone(),
        });
    folders.clone().map(|folder| folder.join(file)).find(|path| path.is_file()).ok_or_else(|| {
        let searched = match folders.len() {
            0 => "no folder was given".into(),
            _ => format!("it is not in {}", words::list(folders.map(shown))),
        };
        let cause =
            format!("cannot find {}: {searched}\nhelp: give its folder with -L", shown(file));
        Error::at(format!("-l{}", name.display()).as_ref(), cause)
    })
}

fn members(path: &Path, contents: &[u8]) -> Result<Vec<(String, Member)>> {
    let damaged = |error| Error::at(path, format_args!("the archive is damaged: {error}"));
    let archive = ArchiveFile::parse(contents).map_err(damaged)?;
    let members = archive.members().map(|member| {
        let member = member.map_err(damaged)?;
        let name = Path::new(OsStr::from_bytes(member.name()));
        let place = if member.is_thin() {
            let beside = path.parent().unwrap_or(path).join(name);
            let contents = input::open(&beside).map_err(|error| Error::at(path, error))?;
            Member::Beside(beside, contents)
        } else {
            let start = member.file_range().0 as usize;
            Member::Within(start..start + member.data(contents).map_err(damaged)?.len())
        };
        Ok((format!("{}({})", path.display(), name.display()), place))
    });
    members.collect()
}
