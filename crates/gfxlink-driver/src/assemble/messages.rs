//! Reading what an LLVM assembler says.

use gfxlink_abi::problem::Problem;

/// The assembler's errors and warnings, at their offsets in `text`, which it read from `path`.
///
/// A message from inside a macro or an included file gets the place that led there.
pub(super) fn locate_messages(messages: &str, path: &str, text: &str) -> Vec<Problem> {
    let starts: Vec<_> =
        [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
    let offset = |place: &str| {
        let mut numbers = place.strip_prefix(path)?.split(':').skip(1).map(str::parse::<usize>);
        let start = starts.get(numbers.next()?.ok()?.checked_sub(1)?)?;
        Some(start + numbers.next().and_then(Result::ok).unwrap_or(1).saturating_sub(1))
    };
    let (mut problems, mut included_at) = (Vec::<(Problem, bool)>::new(), None);
    for line in messages.lines() {
        included_at = line.strip_prefix("Included from ").and_then(offset).or(included_at);
        let mut levels = ["error", "warning", "note"].into_iter();
        let found =
            levels.find_map(|level| Some((level, line.split_once(&format!(": {level}: "))?)));
        let Some((level, (place, message))) = found else { continue };
        let at = offset(place).or(included_at.take());
        let message = match offset(place) {
            None if !place.starts_with('<') => format!("{place}: {message}"),
            _ => message.into(),
        };
        match (level, problems.last_mut(), at) {
            ("note", Some((problem, is_placed @ false)), Some(at)) => {
                (problem.at, *is_placed) = (at, true)
            }
            ("note", ..) => {}
            ("error", ..) => {
                problems.push((Problem::error(at.unwrap_or(0), message), at.is_some()))
            }
            _ => problems.push((Problem::warning(at.unwrap_or(0), message), at.is_some())),
        }
    }
    problems.into_iter().map(|(problem, _)| problem).collect()
}
