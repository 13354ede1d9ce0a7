//! A cache on a Redis server.
//!
//! A link sends its requests in a few long runs, and has one allowance of waiting for all of them,
//! which grows with the bytes that move. A client library's timeouts are for each read, so a server
//! that is slow but not silent could hold a link for any time.

use std::fmt;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::str::FromStr;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use percent_encoding::percent_decode_str;

use crate::key::Key;

const DEFAULT_PORT: u16 = 6379;
const PATIENCE: Duration = Duration::from_secs(3);
/// A server that moves fewer bytes in a second uses up that patience.
const SLOWEST_RATE: u32 = 1 << 20;
/// Redis's own limit.
const LARGEST_VALUE: u64 = 512 << 20;
/// How many requests are sent before their answers are read.
const RUN: usize = 256;

/// A Redis server, from an address such as `redis://user:password@host:6379/0`.
///
/// It is shown without its user and password.
#[derive(Clone, PartialEq, Eq)]
pub struct RemoteCache {
    host: String,
    port: u16,
    database: Option<u32>,
    /// The password, perhaps after a user.
    credentials: Vec<Vec<u8>>,
}

/// Text that is no address of a remote cache. It is not repeated, since it may hold a password.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected redis://[[USER:]PASSWORD@]HOST[:PORT][/DATABASE]")]
pub struct RemoteCacheError;

impl FromStr for RemoteCache {
    type Err = RemoteCacheError;

    fn from_str(text: &str) -> Result<Self, RemoteCacheError> {
        let rest = text.trim().strip_prefix("redis://").ok_or(RemoteCacheError)?;
        let (login, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
        let (server, database) = rest.split_once('/').unwrap_or((rest, ""));
        let (host, port) = match server.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')) {
            Some((host, port)) => (host, port.parse().map_err(|_| RemoteCacheError)?),
            None => (server, DEFAULT_PORT),
        };
        let is_address = host.starts_with('[') && host.ends_with(']');
        let is_name = host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
        if host.is_empty() || !is_address && !is_name {
            return Err(RemoteCacheError);
        }
        let database = (!database.is_empty()).then(|| database.parse()).transpose();
        let words = login.splitn(2, ':').filter(|word| !word.is_empty());
        Ok(Self {
            host: host.into(),
            port,
            database: database.map_err(|_| RemoteCacheError)?,
            credentials: words.map(|word| percent_decode_str(word).collect()).collect(),
        })
    }
}

impl fmt::Display for RemoteCache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "redis://{}:{}", self.host, self.port)?;
        self.database.map_or(Ok(()), |number| write!(f, "/{number}"))
    }
}

impl fmt::Debug for RemoteCache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A socket whose reads and writes draw on one allowance of time.
struct Socket {
    stream: TcpStream,
    patience: Duration,
}

impl Socket {
    fn wait(
        &mut self,
        transfer: impl FnOnce(&mut TcpStream) -> io::Result<usize>,
    ) -> io::Result<usize> {
        let (start, timeout) = (Instant::now(), Some(self.patience.min(PATIENCE)));
        if self.patience.is_zero() {
            return Err(too_slow());
        }
        self.stream.set_read_timeout(timeout).and(self.stream.set_write_timeout(timeout))?;
        let is_late =
            |error: &io::Error| matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut);
        let count = transfer(&mut self.stream)
            .map_err(|error| if is_late(&error) { too_slow() } else { error })?;
        let earned = Duration::from_secs(count as u64) / SLOWEST_RATE;
        self.patience = (self.patience + earned).saturating_sub(start.elapsed());
        Ok(count)
    }
}

fn too_slow() -> io::Error {
    io::Error::new(ErrorKind::TimedOut, "it is too slow to answer")
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.wait(|stream| stream.read(buffer))
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.wait(|stream| stream.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(super) struct Connection {
    pub(super) cache: RemoteCache,
    patience: Duration,
}

type Command = Vec<Vec<u8>>;

impl Connection {
    pub(super) fn new(cache: &RemoteCache) -> Self {
        Self { cache: cache.clone(), patience: PATIENCE }
    }

    pub(super) fn get(&mut self, keys: &[Key]) -> io::Result<Vec<Option<Vec<u8>>>> {
        // Unlike GET, this takes a key that holds something else for a missing one.
        let commands = keys.iter().map(|&key| vec![b"MGET".into(), name(key)]);
        self.run(commands)
    }

    pub(super) fn set(&mut self, entries: impl Iterator<Item = (Key, Vec<u8>)>) -> io::Result<()> {
        self.run(entries.map(|(key, value)| vec![b"SET".into(), name(key), value])).map(drop)
    }

    /// Each call connects anew: compiling may take longer than a server keeps an idle client.
    fn run(&mut self, commands: impl Iterator<Item = Command>) -> io::Result<Vec<Option<Vec<u8>>>> {
        let mut commands = commands.peekable();
        if commands.peek().is_none() {
            return Ok(Vec::new());
        }
        let (mut socket, mut answers) = (BufReader::new(self.connect()?), Vec::new());
        let RemoteCache { credentials, database, .. } = &self.cache;
        let login =
            (!credentials.is_empty()).then(|| [&[b"AUTH".into()], &credentials[..]].concat());
        // A server that does not know the command would quote it, password and all.
        exchange(&mut socket, login.into_iter()).map_err(|error| match error.kind() {
            ErrorKind::Other => io::Error::other("it refuses the password"),
            _ => error,
        })?;
        exchange(
            &mut socket,
            database.iter().map(|it| vec![b"SELECT".into(), it.to_string().into()]),
        )?;
        while commands.peek().is_some() {
            answers.extend(exchange(&mut socket, commands.by_ref().take(RUN))?);
        }
        self.patience = socket.get_ref().patience;
        Ok(answers)
    }

    fn connect(&self) -> io::Result<Socket> {
        let (start, patience) =
            (Instant::now(), self.patience.clamp(Duration::from_millis(1), PATIENCE));
        let server = (self.cache.host.trim_matches(['[', ']']).to_owned(), self.cache.port);
        // Looking up a name has no timeout of its own.
        let (sender, receiver) = mpsc::channel();
        std::thread::Builder::new().spawn(move || {
            let stream = server.to_socket_addrs().and_then(|addresses| {
                let mut last = Err(ErrorKind::AddrNotAvailable.into());
                for address in addresses {
                    last = last.or_else(|_| TcpStream::connect_timeout(&address, patience));
                }
                last
            });
            sender.send(stream).is_ok()
        })?;
        let stream = receiver.recv_timeout(patience).map_err(|_| too_slow())??;
        stream.set_nodelay(true)?;
        Ok(Socket { stream, patience: self.patience.saturating_sub(start.elapsed()) })
    }
}

fn name(key: Key) -> Vec<u8> {
    format!("gfxlink:{key}").into()
}

fn exchange(
    socket: &mut BufReader<Socket>,
    commands: impl Iterator<Item = Command>,
) -> io::Result<Vec<Option<Vec<u8>>>> {
    let (mut request, mut count) = (Vec::new(), 0);
    for words in commands {
        write!(request, "*{}\r\n", words.len())?;
        for word in words {
            write!(request, "${}\r\n", word.len())?;
            request.extend(word.into_iter().chain(*b"\r\n"));
        }
        count += 1;
    }
    socket.get_mut().write_all(&request)?;
    (0..count).map(|_| answer(socket)).collect()
}

/// The value that one answer holds, if it holds one.
fn answer(socket: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let foreign = || io::Error::new(ErrorKind::InvalidData, "it does not answer as Redis does");
    loop {
        let mut line = Vec::new();
        socket.by_ref().take(1000).read_until(b'\n', &mut line)?;
        let line = String::from_utf8_lossy(&line);
        return match line.trim_end().split_at_checked(1).ok_or_else(foreign)? {
            ("*", "1") => continue,
            ("+", _) | ("$", "-1") => Ok(None),
            ("-", message) => Err(io::Error::other(format!("it says: {message}"))),
            ("$", digits) => {
                let size =
                    digits.parse().ok().filter(|&it| it <= LARGEST_VALUE).ok_or_else(foreign)?;
                let mut value = Vec::new();
                socket.take(size).read_to_end(&mut value)?;
                socket.read_exact(&mut [0; 2]).map(|()| Some(value))
            }
            _ => Err(foreign()),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_read_whole_and_shown_without_its_password() {
        for (text, shown, credentials) in [
            ("redis://cache", "redis://cache:6379", &[][..]),
            ("redis://:p%40ss@cache:7/2\r\n", "redis://cache:7/2", &["p@ss"]),
            ("redis://secret@[::1]/", "redis://[::1]:6379", &["secret"]),
            ("redis://me:a/b@c:d@[::1]:7", "redis://[::1]:7", &["me", "a/b@c:d"]),
        ] {
            let cache: RemoteCache = text.parse().unwrap();
            assert_eq!(format!("{cache} {cache:?}"), format!("{shown} {shown}"));
            assert!(cache.credentials.iter().eq(credentials.iter().map(|it| it.as_bytes())));
        }
        for text in
            ["cache", "http://cache", "redis://", "redis://me:secret", "redis://a/b", "redis://a b"]
        {
            assert_eq!(text.parse::<RemoteCache>(), Err(RemoteCacheError), "{text}");
        }
    }

    #[test]
    fn what_is_not_an_answer_is_an_error() {
        assert_eq!(answer(&mut &b"*1\r\n$2\r\nab\r\n"[..]).unwrap().unwrap(), b"ab");
        for bad in ["", "HTTP/1.1 400\r\n", "$5\r\nab", "$99999999999\r\n", "-ERR no\r\n"] {
            assert!(answer(&mut bad.as_bytes()).is_err(), "{bad}");
        }
    }
}
