//! The files that the flags name: links to gfxlink, a header, and a file for CMake.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::output::{self, Inputs};
use crate::words::shown;
use crate::{Error, Message, Observer, Result, cache};

/// The name that `-fuse-ld=gfxlink` looks for, which Cargo cannot give to a program.
pub(super) const FUSE_LD_NAME: &str = "ld.gfxlink";

pub(super) struct Files<'s> {
    program: &'s Path,
    chosen_folder: Option<&'s Path>,
    observer: &'s dyn Observer,
}

impl<'s> Files<'s> {
    /// Also gives the program its name for `-fuse-ld`.
    pub(super) fn of(
        program: &'s Path,
        chosen_folder: Option<&'s Path>,
        observer: &'s dyn Observer,
    ) -> Self {
        let (files, alias) =
            (Self { program, chosen_folder, observer }, program.with_file_name(FUSE_LD_NAME));
        // An installation that cannot be written to has this name in the -B folder only.
        if symlink(program.file_name().unwrap_or_default(), &alias).is_ok() {
            files.announce(&alias, "a link to gfxlink for -fuse-ld=gfxlink");
        }
        files
    }

    fn announce(&self, made: &Path, what: &str) {
        self.observer.message(&Message::note("file", format_args!("made {}, {what}", shown(made))));
    }

    /// A folder in which `lld` is this program. It has no `ld.lld`, which would capture the host link.
    pub(super) fn folder(&self) -> Result<PathBuf> {
        // Each installation has a folder of its own, named after its place.
        let own = || {
            let place = self.program.parent()?.strip_prefix("/").ok()?;
            Some(cache::user_folder("XDG_DATA_HOME", ".local/share")?.join("linkers").join(place))
        };
        let homeless = || Error::Usage("there is no home folder: name a folder with --dir".into());
        let folder = self.chosen_folder.map(PathBuf::from).or_else(own).ok_or_else(homeless)?;
        let is_new = !folder.exists();
        let made = fs::create_dir_all(&folder).and_then(|()| folder.canonicalize());
        let folder = made.map_err(Error::io("make", &folder))?;
        if is_new {
            self.announce(&folder, "a folder for the names under which clang finds gfxlink");
        }
        for link in ["lld", FUSE_LD_NAME].map(|name| folder.join(name)) {
            self.point(&link).map_err(Error::io("make", &link))?;
        }
        Ok(folder)
    }

    /// Makes `link` lead to the program. It replaces only a link to some gfxlink, never a real `lld`.
    fn point(&self, link: &Path) -> io::Result<()> {
        let leads_there = || link.canonicalize().is_ok_and(|target| target == self.program);
        if leads_there() {
            return Ok(());
        }
        if fs::read_link(link)
            .is_ok_and(|old| old.ends_with("gfxlink") || old.ends_with("ld-gfxlink"))
        {
            fs::remove_file(link)?;
        }
        // Another job of the same build may be making it too.
        let made = symlink(self.program, link).map(|()| self.announce(link, "a link to gfxlink"));
        made.or_else(|error| if leads_there() { Ok(()) } else { Err(error) })
    }

    /// Puts a file in the folder unless it is up to date, since a build starts again when it
    /// changes. Its first sentence tells an older one of ours from somebody else's.
    pub(super) fn write(&self, name: &str, text: &str, what: &str) -> Result<PathBuf> {
        let path = self.folder()?.join(name);
        let heading = text.split('.').next().unwrap_or_default();
        match fs::read(&path) {
            Ok(old) if old == text.as_bytes() => return Ok(path),
            Ok(old) if !old.starts_with(heading.as_bytes()) => {
                return Err(Error::at(&path, "another file has this name; name another --dir"));
            }
            _ => output::write_file(&path, text.as_bytes(), &Inputs::default())?,
        }
        self.announce(&path, what);
        Ok(path)
    }
}
