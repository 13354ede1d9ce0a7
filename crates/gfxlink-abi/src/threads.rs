//! Parallel loops that are compiled once.
//!
//! Rayon's are compiled again for each closure that they are given, which came to a quarter of the
//! linker's build. These hand rayon only indices, and call back to do the work.

use std::sync::Mutex;

use rayon::prelude::*;

/// How a loop is shared out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Grain {
    /// The items cost about the same, so a thread takes many in a row.
    Runs,
    /// One item may cost as much as all the others.
    Items,
}

/// What `work` makes of each index below `count`, in order, on the current thread pool.
pub fn map<U: Send>(count: usize, grain: Grain, work: impl Fn(usize) -> U + Sync) -> Vec<U> {
    let slots: Vec<_> = (0..count).map(|_| Mutex::new(None)).collect();
    for_each(count, grain, &|at| {
        let result = work(at);
        *slots[at].lock().expect(UNSHARED) = Some(result);
    });
    slots.into_iter().map(|slot| slot.into_inner().ok().flatten().expect(UNSHARED)).collect()
}

/// The same for items that are used up.
pub fn consume<T: Send, U: Send>(
    items: Vec<T>,
    grain: Grain,
    work: impl Fn(T) -> U + Sync,
) -> Vec<U> {
    let items: Vec<_> = items.into_iter().map(|item| Mutex::new(Some(item))).collect();
    let take = |at: usize| items[at].lock().ok()?.take();
    map(items.len(), grain, |at| work(take(at).expect(UNSHARED)))
}

/// Runs two jobs side by side.
pub fn join<A: Send, B: Send>(
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    let (mut first, mut second, mut a, mut b) = (Some(first), Some(second), None, None);
    both(&mut || a = first.take().map(|it| it()), &mut || b = second.take().map(|it| it()));
    a.zip(b).expect("each job runs once")
}

const UNSHARED: &str = "each index is visited once";

/// Calls `work` with each index below `count`.
#[inline(never)]
pub fn for_each(count: usize, grain: Grain, work: &(dyn Fn(usize) + Sync)) {
    let longest = if grain == Grain::Items { 1 } else { usize::MAX };
    (0..count).into_par_iter().with_max_len(longest).for_each(work);
}

#[inline(never)]
fn both(first: &mut (dyn FnMut() + Send), second: &mut (dyn FnMut() + Send)) {
    rayon::join(first, second);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_the_order_of_their_items() {
        let words: Vec<_> = (0..1000).map(|number| number.to_string()).collect();
        for grain in [Grain::Runs, Grain::Items] {
            assert_eq!(map(1000, grain, |at| at.to_string()), words);
            assert_eq!(consume(words.clone(), grain, |word| word), words);
        }
        assert_eq!(join(|| 1, || "two"), (1, "two"));
    }
}
