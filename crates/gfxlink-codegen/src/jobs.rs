//! Runs jobs side by side, as many as the cores or the build's jobserver allow.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use crate::error::{Error, Result};
use crate::jobserver::Jobserver;
use crate::process::Stop;

/// How often to ask the jobserver again.
const RETRY: Duration = Duration::from_millis(10);

pub(crate) struct Pool {
    limit: Option<NonZeroUsize>,
    jobserver: Option<Jobserver>,
}

impl Pool {
    pub(crate) fn new(limit: Option<NonZeroUsize>, makeflags: Option<&str>) -> Self {
        Self { limit, jobserver: makeflags.and_then(Jobserver::connect) }
    }

    /// How many jobs this machine can run at once.
    pub(crate) fn width(&self) -> usize {
        self.limit.or_else(|| thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get)
    }

    /// Starts the jobs in order, and returns their results in order. The first error stops the rest.
    pub(crate) fn run<J: Sync, T: Send>(
        &self,
        jobs: &[J],
        stop: Stop,
        work: impl Fn(&J, Stop) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        // A jobserver may offer more than the local cores, when a launcher sends work elsewhere.
        let unlimited = self.jobserver.is_some() && self.limit.is_none();
        let limit = if unlimited { usize::MAX } else { self.width() };
        let failed = AtomicBool::new(false);
        let stopping = || failed.load(Ordering::Relaxed) || stop();
        let mut results: Vec<Option<T>> = jobs.iter().map(|_| None).collect();
        let mut first_error = None;
        thread::scope(|scope| {
            let (sender, finished) = mpsc::channel();
            let (mut next, mut running, mut tokens) = (0, 0, Vec::new());
            while running > 0 || next < jobs.len() && !stopping() {
                while next < jobs.len() && running < limit && !stopping() {
                    // The first job runs on the token with which this process was started.
                    if let Some(server) = self.jobserver.as_ref().filter(|_| running > tokens.len())
                    {
                        let Some(token) = server.try_acquire() else { break };
                        tokens.push(token);
                    }
                    let (sender, work, stopping) = (sender.clone(), &work, &stopping);
                    scope.spawn(move || sender.send((next, work(&jobs[next], stopping))).is_ok());
                    (next, running) = (next + 1, running + 1);
                }
                tokens.truncate(running.max(1) - 1);
                let Ok((position, result)) = finished.recv_timeout(RETRY) else { continue };
                running -= 1;
                match result {
                    Ok(value) => results[position] = Some(value),
                    Err(error) => {
                        first_error.get_or_insert(error);
                        failed.store(true, Ordering::Relaxed);
                    }
                }
            }
        });
        match first_error {
            // Ctrl-C reaches the children too, and their deaths are no failures.
            _ if stop() => Err(Error::Interrupted),
            Some(error) => Err(error),
            None => results.into_iter().collect::<Option<_>>().ok_or(Error::Interrupted),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::os::fd::AsRawFd;
    use std::sync::Barrier;
    use std::sync::atomic::AtomicUsize;

    use super::*;

    #[test]
    fn one_token_allows_two_jobs_at_once_and_comes_back() {
        let (mut read, mut write) = std::io::pipe().unwrap();
        write.write_all(b"+").unwrap();
        let flags = format!("--jobserver-auth={},{}", read.as_raw_fd(), write.as_raw_fd());
        let (running, most, pair) = (AtomicUsize::new(0), AtomicUsize::new(0), Barrier::new(2));
        let doubled =
            Pool::new(None, Some(&flags)).run(&[1, 2, 3, 4, 5, 6], &|| false, |job, _| {
                most.fetch_max(running.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
                pair.wait();
                thread::sleep(RETRY * 2);
                running.fetch_sub(1, Ordering::SeqCst);
                Ok(job * 2)
            });
        assert_eq!(doubled.unwrap(), [2, 4, 6, 8, 10, 12]);
        assert_eq!(most.into_inner(), 2);
        drop(write);
        let mut left = Vec::new();
        read.read_to_end(&mut left).unwrap();
        assert_eq!(left, b"+");
    }

    #[test]
    fn a_failure_stops_running_jobs_and_starts_no_more() {
        let result =
            Pool::new(NonZeroUsize::new(2), None).run(&[0, 1, 2], &|| false, |job, stop| {
                assert_ne!(*job, 2);
                while *job == 0 && !stop() {
                    thread::yield_now();
                }
                Err::<(), _>(if *job == 1 { Error::NoProcessor } else { Error::Interrupted })
            });
        assert!(matches!(result, Err(Error::NoProcessor)));
    }
}
