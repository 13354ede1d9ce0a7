//! Tables that fit the terminal, however long their names are.

use std::borrow::Cow;
use std::io::{self, IsTerminal, Write};

use anstyle::Style;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::terminal;

const GAP: usize = 2;
/// The width of a table that goes to a file or a pipe.
const DEFAULT_WIDTH: usize = 160;
const MIN_WIDTH: usize = 20;
/// An elastic column narrower than this would tell nothing, so it gets lines of its own instead.
const MIN_ELASTIC: usize = 24;

/// The columns that output may fill: `COLUMNS`, or else the terminal's.
pub(crate) fn width() -> usize {
    let stated = std::env::var("COLUMNS").ok().and_then(|text| text.trim().parse().ok());
    let measured = || terminal_size::terminal_size_of(io::stdout()).map(|size| size.0.0.into());
    stated.filter(|&width| width > 0).or_else(measured).unwrap_or(DEFAULT_WIDTH).max(MIN_WIDTH)
}

/// Text of at most `width` columns. The middle goes, since both ends of a name tell it from others.
pub(crate) fn elide(text: &str, width: usize) -> Cow<'_, str> {
    fn fitting(chars: impl Iterator<Item = char>, mut room: usize) -> usize {
        let fits =
            |c: &char| room.checked_sub(c.width().unwrap_or(0)).map(|left| room = left).is_some();
        chars.take_while(fits).map(char::len_utf8).sum()
    }
    if text.width() <= width {
        return text.into();
    }
    let room = width.saturating_sub(1);
    let (head, tail) =
        (fitting(text.chars(), room - room / 3), fitting(text.chars().rev(), room / 3));
    format!("{}…{}", &text[..head], &text[text.len() - tail..]).into()
}

pub(crate) struct Column {
    title: &'static str,
    right: bool,
    elastic: bool,
}

impl Column {
    pub(crate) fn left(title: &'static str) -> Self {
        Self { title, right: false, elastic: false }
    }

    pub(crate) fn right(title: &'static str) -> Self {
        Self { title, right: true, elastic: false }
    }

    /// Lets the column's cells be shortened.
    pub(crate) fn elastic(self) -> Self {
        Self { elastic: true, ..self }
    }
}

/// A column whose cells are all empty is left out. Cells may hold any text from a file.
pub(crate) struct Table {
    columns: Vec<Column>,
    rows: Vec<Vec<String>>,
}

/// The columns on each of a row's lines, with their widths.
type Layout = Vec<Vec<(usize, usize)>>;

impl Table {
    pub(crate) fn new(columns: impl IntoIterator<Item = Column>) -> Self {
        Self { columns: columns.into_iter().collect(), rows: Vec::new() }
    }

    pub(crate) fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        let mut row: Vec<_> =
            cells.into_iter().map(|cell| terminal::plain(cell.as_ref()).into()).collect();
        row.resize(self.columns.len(), String::new());
        self.rows.push(row);
    }

    /// Writes the table to `out`, which leads to standard output.
    pub(crate) fn print(&self, out: &mut impl Write) -> io::Result<()> {
        self.print_within(out, width())
    }

    pub(crate) fn print_within(&self, out: &mut impl Write, width: usize) -> io::Result<()> {
        let stdout = io::stdout();
        let colour = stdout.is_terminal()
            && anstream::AutoStream::choice(&stdout) != anstream::ColorChoice::Never;
        self.write(out, width, if colour { Style::new().bold() } else { Style::new() })
    }

    fn write(&self, out: &mut impl Write, width: usize, heading: Style) -> io::Result<()> {
        let layout = self.layout(width);
        let titles: Vec<_> = self.columns.iter().map(|column| column.title.to_owned()).collect();
        for line in self.lines(&titles, &layout) {
            writeln!(out, "{heading}{line}{heading:#}")?;
        }
        let mut lines = self.rows.iter().flat_map(|row| self.lines(row, &layout));
        lines.try_for_each(|line| writeln!(out, "{line}"))
    }

    fn lines(&self, row: &[String], layout: &Layout) -> impl Iterator<Item = String> {
        let lines = layout.iter().enumerate().map(move |(number, cells)| {
            let mut line = " ".repeat(if number == 0 { 0 } else { GAP });
            for &(column, width) in cells {
                let text = elide(&row[column], width);
                let padding = " ".repeat(width.saturating_sub(text.width()));
                let is_right = self.columns[column].right;
                line.extend(if is_right { [&*padding, &*text] } else { [&*text, &*padding] });
                line.push_str(&" ".repeat(GAP));
            }
            line.truncate(line.trim_end().len());
            line
        });
        lines.filter(|line| !line.is_empty())
    }

    fn layout(&self, width: usize) -> Layout {
        let natural = self.columns.iter().enumerate().filter_map(|(at, column)| {
            let widest = self.rows.iter().map(|row| row[at].width()).max().filter(|&w| w > 0)?;
            Some((at, widest.max(column.title.width())))
        });
        let natural: Vec<_> = natural.collect();
        let capped = |cap: usize| {
            natural
                .iter()
                .map(move |&(at, w)| (at, if self.columns[at].elastic { w.min(cap) } else { w }))
        };
        let fits = |&cap: &usize| capped(cap).map(|(_, w)| w + GAP).sum::<usize>() - GAP <= width;
        let widest = natural.iter().map(|&(_, w)| w).max();
        let Some(widest) = widest else { return Layout::new() };
        if let Some(cap) = (MIN_ELASTIC..=widest.min(width).max(MIN_ELASTIC)).rev().find(fits) {
            return vec![capped(cap).collect()];
        }

        let (mut layout, mut room) = (Layout::new(), 0);
        for (at, natural) in natural {
            let is_elastic = self.columns[at].elastic;
            if is_elastic || natural > room {
                room = if layout.is_empty() { width } else { width - GAP };
                layout.push(Vec::new());
            }
            layout
                .last_mut()
                .expect("the first column starts a line")
                .push((at, natural.min(room)));
            room = if is_elastic { 0 } else { room.saturating_sub(natural + GAP) };
        }
        layout
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rendered(name: &str, width: usize) -> String {
        let columns = [
            Column::left("NAME").elastic(),
            Column::left("NONE"),
            Column::right("COUNT"),
            Column::left("NOTE"),
        ];
        let mut table = Table::new(columns);
        table.row([name, "", "7", "a long remark"]);
        table.row(["b\x1b", "", "12"]);
        let mut out = Vec::new();
        table.write(&mut out, width, Style::new()).unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn cells_align_and_stay_text() {
        let expected = "NAME     COUNT  NOTE\na            7  a long remark\nb\\u{1b}     12\n";
        assert_eq!(rendered("a", 80), expected);
    }

    #[test]
    fn no_line_is_wider_than_the_terminal_and_no_number_is_lost() {
        let name = format!("start{}end", "長x".repeat(2000));
        for width in MIN_WIDTH..200 {
            let text = rendered(&name, width);
            assert!(text.lines().all(|line| line.width() <= width), "{text}");
            assert!(
                ["start", "…", "end", " 7", " 12", "remark"].iter().all(|part| text.contains(part))
            );
        }
    }
}
