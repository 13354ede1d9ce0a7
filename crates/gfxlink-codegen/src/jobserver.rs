//! The client side of make's jobserver, which ninja and cargo speak too.
//!
//! The pipe is opened anew by name, so that it can be read without blocking and without changing
//! the descriptor that other jobs share.

use std::fs::{File, OpenOptions};
use std::io::{Read, Write};
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};

use rustix::fs::OFlags;

pub(crate) struct Jobserver(File);

/// Leave to run one more job. Dropping it gives it back.
pub(crate) struct Token<'a>(&'a File, u8);

impl Jobserver {
    /// The server that `MAKEFLAGS` names, if this process can reach it.
    pub(crate) fn connect(makeflags: &str) -> Option<Self> {
        let address = makeflags.split_whitespace().rev().find_map(|word| {
            word.strip_prefix("--jobserver-auth=").or(word.strip_prefix("--jobserver-fds="))
        })?;
        if let Some(path) = address.strip_prefix("fifo:") {
            return Self::open(path);
        }
        // Make closes these for most recipes, and their numbers may then mean anything.
        let (read, write) = address.split_once(',')?;
        let end =
            |number: &str| Self::open(&format!("/proc/self/fd/{}", number.parse::<u32>().ok()?));
        let (read, write) = (end(read)?, end(write)?);
        (read.0.metadata().ok()?.ino() == write.0.metadata().ok()?.ino()).then_some(read)
    }

    fn open(path: &str) -> Option<Self> {
        std::fs::metadata(path).ok().filter(|facts| facts.file_type().is_fifo())?;
        let flags = OFlags::NONBLOCK.bits().cast_signed();
        OpenOptions::new().read(true).write(true).custom_flags(flags).open(path).ok().map(Self)
    }

    pub(crate) fn try_acquire(&self) -> Option<Token<'_>> {
        let mut byte = [0];
        (&self.0).read_exact(&mut byte).ok().map(|()| Token(&self.0, byte[0]))
    }
}

impl Drop for Token<'_> {
    fn drop(&mut self) {
        // The pipe has room for what came out of it.
        let _ = self.0.write_all(&[self.1]);
    }
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsRawFd;

    use super::*;

    #[test]
    fn tokens_are_taken_from_an_inherited_pipe_and_given_back() {
        let (read, mut write) = std::io::pipe().unwrap();
        write.write_all(b"+").unwrap();
        let flags = format!("s -j2 --jobserver-auth={},{}", read.as_raw_fd(), write.as_raw_fd());
        let server = Jobserver::connect(&flags).unwrap();
        let token = server.try_acquire().unwrap();
        assert!(server.try_acquire().is_none());
        drop(token);
        assert_eq!(server.try_acquire().unwrap().1, b'+');
    }

    #[test]
    fn what_is_no_jobserver_is_left_alone() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let (one, other) = (std::io::pipe().unwrap(), std::io::pipe().unwrap());
        for address in [
            format!("{0},{0}", file.as_raw_fd()),
            format!("{},{}", one.0.as_raw_fd(), other.1.as_raw_fd()),
            format!("fifo:{}", file.path().display()),
            "-2,-2".into(),
        ] {
            assert!(Jobserver::connect(&format!("--jobserver-auth={address}")).is_none());
        }
    }
}
