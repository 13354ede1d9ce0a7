//! YAML forbids tabs in indentation, but editors put them there.
//!
//! A tab's width is not stated. With a wrong width, the keys of a list item no longer line up with
//! the first one after its dash, so the width that parses is the author's.

use gfxlink_abi::metadata::Node;
use gfxlink_abi::problem::Problem;

use super::relocate;

const WIDTHS: [usize; 3] = [8, 4, 2];

fn indentation(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t', '-']).len()]
}

pub(super) fn has_tabs_in_indentation(text: &str) -> bool {
    text.lines().any(|line| indentation(line).contains('\t'))
}

/// Parses the text with its indentation in spaces. Offsets are those of `text`.
pub(super) fn parse_expanded(
    text: &str,
    parse: fn(&str) -> Result<Vec<Node>, Problem>,
) -> Result<Vec<Node<'static>>, Problem> {
    let mut furthest: Option<Problem> = None;
    for width in WIDTHS {
        let expanded = Expanded::new(text, width);
        match parse(&expanded.text) {
            Ok(documents) => {
                let mut documents: Vec<_> = documents.iter().map(Node::to_static).collect();
                documents
                    .iter_mut()
                    .for_each(|document| relocate(document, &|at| expanded.original(at)));
                return Ok(documents);
            }
            Err(mut problem) => {
                problem.at = expanded.original(problem.at);
                furthest = furthest.filter(|known| known.at >= problem.at).or(Some(problem));
            }
        }
    }
    Err(furthest.expect("a width was tried"))
}

struct Expanded {
    text: String,
    /// Where each line's content starts, here and in the original.
    starts: Vec<(usize, usize)>,
}

impl Expanded {
    fn new(original: &str, width: usize) -> Self {
        let (mut text, mut starts, mut at) = (String::new(), Vec::new(), 0);
        for line in original.split_inclusive('\n') {
            let (line_start, indentation) = (text.len(), indentation(line));
            for c in indentation.chars() {
                match c {
                    // Only one column is certain to follow a dash.
                    '\t' if text.ends_with('-') && width == 2 => text.push(' '),
                    '\t' => text.push_str(&" ".repeat(width - (text.len() - line_start) % width)),
                    _ => text.push(c),
                }
            }
            starts.push((text.len(), at + indentation.len()));
            text.push_str(&line[indentation.len()..]);
            at += line.len();
        }
        Self { text, starts }
    }

    fn original(&self, at: usize) -> usize {
        let line = self.starts.partition_point(|&(start, _)| start <= at);
        let next = self.starts.get(line).map_or(usize::MAX, |&(_, original)| original);
        let Some((start, original)) = line.checked_sub(1).map(|line| self.starts[line]) else {
            return next;
        };
        next.min(original + (at - start))
    }
}
