//! Runs jobs side by side: as many as the options, the build's jobserver, the cores and the free
//! memory allow.

use std::num::NonZeroUsize;
use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::Duration;

use jobserver::{Acquired, Client};

use super::memory;
use super::process::Children;
use crate::error::{Error, Result};

/// How often to ask whether to stop.
const HEARTBEAT: Duration = Duration::from_millis(25);

pub(crate) struct Pool {
    limit: Option<NonZeroUsize>,
    jobserver: Option<Client>,
    free_memory: fn() -> Option<u64>,
}

enum Message {
    Done(usize, Result<()>),
    Token(Acquired),
}

impl Pool {
    pub(crate) fn new(limit: Option<NonZeroUsize>, jobserver: Option<Client>) -> Self {
        Self { limit, jobserver, free_memory: memory::available }
    }

    /// How many jobs to run at once on this machine, if each is short.
    pub(crate) fn cores(&self) -> usize {
        let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
        self.limit.map_or(cores, |limit| limit.get().min(cores))
    }

    /// How many compilers to run at once. A jobserver may offer more than the local cores.
    pub(crate) fn compilers(&self) -> usize {
        let unlimited = self.jobserver.as_ref().map(|_| usize::MAX);
        self.limit.map(NonZeroUsize::get).or(unlimited).unwrap_or_else(|| self.cores())
    }

    /// Starts the jobs in order, at most `width` at once, and returns their results in order. The
    /// first error stops the rest. Unless a limit was given, the `memory` of those that run must
    /// fit what is free.
    pub(crate) fn run<J: Sync, T: Send>(
        &self,
        jobs: &[J],
        width: impl FnOnce() -> usize,
        memory: impl Fn(&J) -> u64,
        is_interrupted: &dyn Fn() -> bool,
        work: impl Fn(&J, &Children) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let width = if jobs.len() > 1 { width().min(jobs.len()) } else { 1 };
        let needs: Vec<_> = jobs.iter().map(memory).collect();
        let results: Vec<_> = jobs.iter().map(|_| Mutex::new(None)).collect();
        self.schedule(&needs, width, is_interrupted, &|at, children| {
            let result = work(&jobs[at], children)?;
            results[at].lock().map(|mut slot| *slot = Some(result)).or(Err(Error::Interrupted))
        })?;
        Ok(results.into_iter().filter_map(|slot| slot.into_inner().ok()?).collect())
    }

    /// Each job is known by its position, and by the memory that it `needs`.
    fn schedule(
        &self,
        needs: &[u64],
        width: usize,
        is_interrupted: &dyn Fn() -> bool,
        work: &(dyn Fn(usize, &Children) -> Result<()> + Sync),
    ) -> Result<()> {
        let free = (width > 1 && self.limit.is_none()).then(self.free_memory).flatten();
        let (children, (sender, messages)) = (Children::default(), mpsc::channel());
        let to_us = sender.clone();
        let deliver =
            move |token: std::io::Result<_>| drop(token.map(|it| to_us.send(Message::Token(it))));
        // Without its helper no token arrives, and the jobs run one by one.
        let server = self.jobserver.clone().filter(|_| width > 1);
        let helper = server.and_then(|client| client.into_helper_thread(deliver).ok());

        let (mut next, mut running, mut used, mut error) = (0, 0, 0, None);
        let (mut tokens, mut is_asking) = (Vec::new(), false);
        thread::scope(|scope| {
            loop {
                while let Some(need) =
                    needs.get(next).filter(|_| error.is_none() && running < width)
                {
                    if running > 0 && free.is_some_and(|free| used + need > free) {
                        break;
                    }
                    // The first job runs on the token with which this process was started.
                    if self.jobserver.is_some() && running > tokens.len() {
                        helper.iter().filter(|_| !is_asking).for_each(|it| it.request_token());
                        is_asking = true;
                        break;
                    }
                    let (sender, children) = (&sender, &children);
                    let run = move || drop(sender.send(Message::Done(next, work(next, children))));
                    if thread::Builder::new().spawn_scoped(scope, run).is_err() {
                        run();
                    }
                    (next, running, used) = (next + 1, running + 1, used + need);
                }
                tokens.truncate(running.max(1) - 1);
                if running == 0 {
                    break;
                }
                match messages.recv_timeout(HEARTBEAT) {
                    Ok(Message::Token(token)) => (is_asking, ()) = (false, tokens.push(token)),
                    Ok(Message::Done(at, result)) => {
                        (running, used) = (running - 1, used - needs[at]);
                        error = error.take().or(result.err());
                    }
                    Err(_) => {}
                }
                if is_interrupted() {
                    error = Some(Error::Interrupted);
                }
                if error.is_some() {
                    children.stop();
                }
            }
        });
        error.map_or(Ok(()), Err)
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;
    use std::sync::Barrier;
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use super::*;

    /// How many of six jobs of 100 bytes run at once, if they wait for each other in pairs.
    fn most_at_once(pool: &Pool) -> usize {
        let (running, most, pair) = (AtomicUsize::new(0), AtomicUsize::new(0), Barrier::new(2));
        let doubled = pool.run(
            &[1, 2, 3, 4, 5, 6],
            || 6,
            |_| 100,
            &|| false,
            |job, _| {
                most.fetch_max(running.fetch_add(1, SeqCst) + 1, SeqCst);
                pair.wait();
                thread::sleep(HEARTBEAT);
                running.fetch_sub(1, SeqCst);
                Ok(job * 2)
            },
        );
        assert_eq!(doubled.unwrap(), [2, 4, 6, 8, 10, 12]);
        most.into_inner()
    }

    #[test]
    fn one_token_allows_two_jobs_at_once_and_comes_back() {
        let client = Client::new(1).unwrap();
        assert_eq!(most_at_once(&Pool::new(None, Some(client.clone()))), 2);
        assert_eq!(client.available().unwrap(), 1);
    }

    #[test]
    fn no_more_jobs_run_than_fit_the_free_memory() {
        assert_eq!(most_at_once(&Pool { free_memory: || Some(250), ..Pool::new(None, None) }), 2);
        let starved = Pool { free_memory: || Some(0), ..Pool::new(None, None) };
        assert_eq!(
            starved.run(&[1, 2], || 2, |_| 100, &|| false, |&job, _| Ok(job)).unwrap(),
            [1, 2]
        );
    }

    #[test]
    fn a_failure_stops_running_jobs_and_starts_no_more() {
        let result = Pool::new(None, None).run(
            &[0, 1, 2],
            || 2,
            |_| 0,
            &|| false,
            |&job, children| {
                let mut sleep = Command::new("sleep");
                sleep.arg("600");
                match job {
                    0 => children.run(sleep).map(drop),
                    1 => Err(Error::NoProcessor),
                    _ => Err(Error::NoCompiler),
                }
            },
        );
        assert!(matches!(result, Err(Error::NoProcessor)));
    }
}
