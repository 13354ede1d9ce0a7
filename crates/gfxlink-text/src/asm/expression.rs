//! Assembler expressions, with the GNU precedence that LLVM uses for ELF.

use gfxlink_abi::metadata::{check_depth, parse_unsigned};
use gfxlink_abi::problem::Problem;

use super::cursor::Cursor;

/// A number, or an address.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Term {
    /// The number, or the offset in `section` or else from `symbol`.
    pub(super) offset: i64,
    pub(super) section: Option<usize>,
    pub(super) symbol: Option<usize>,
}

impl Term {
    pub(super) fn number(offset: i64) -> Self {
        Self { offset, ..Self::default() }
    }

    pub(super) fn absolute(self) -> Option<i64> {
        (self.section.is_none() && self.symbol.is_none()).then_some(self.offset)
    }
}

/// Each operator and how tightly it binds. Longer ones come before their prefixes.
const OPERATORS: &[(&str, u8)] = &[
    ("||", 1),
    ("&&", 2),
    ("==", 3),
    ("!=", 3),
    ("<>", 3),
    ("<=", 3),
    (">=", 3),
    ("<<", 6),
    (">>", 6),
    ("<", 3),
    (">", 3),
    ("+", 4),
    ("-", 4),
    ("|", 5),
    ("^", 5),
    ("&", 5),
    ("!", 5),
    ("*", 6),
    ("/", 6),
    ("%", 6),
];

/// Reads an expression. Its value is `None` if `lookup` does not know a name in it.
pub(super) fn evaluate(
    cursor: &mut Cursor,
    lookup: &mut dyn FnMut(&str) -> Option<Term>,
) -> Result<Option<Term>, Problem> {
    Evaluator { cursor, lookup }.binary(1, 0)
}

struct Evaluator<'e, 'a> {
    cursor: &'e mut Cursor<'a>,
    lookup: &'e mut dyn FnMut(&str) -> Option<Term>,
}

impl Evaluator<'_, '_> {
    fn binary(&mut self, weakest: u8, depth: usize) -> Result<Option<Term>, Problem> {
        let mut left = self.operand(depth)?;
        loop {
            // Looking ahead must not move the cursor, whose place ends the expression's text.
            let mut ahead = *self.cursor;
            let at = ahead.place();
            let found = OPERATORS.iter().find(|(operator, _)| ahead.eat(operator));
            let Some(&(operator, strength)) = found.filter(|found| found.1 >= weakest) else {
                return Ok(left);
            };
            *self.cursor = ahead;
            let right = self.binary(strength + 1, depth + 1)?;
            if ["/", "%"].contains(&operator) && right == Some(Term::number(0)) {
                return Err(Problem::error(at, "division by zero"));
            }
            left = left.zip(right).and_then(|(left, right)| apply(operator, left, right));
        }
    }

    fn operand(&mut self, depth: usize) -> Result<Option<Term>, Problem> {
        let at = self.cursor.place();
        check_depth(depth, at)?;
        if self.cursor.eat("(") {
            let inner = self.binary(1, depth + 1)?;
            return self.cursor.expect(")").map(|()| inner);
        }
        if let Some(sign) = ["-", "+", "~", "!"].into_iter().find(|sign| self.cursor.eat(sign)) {
            let number = self.operand(depth + 1)?.and_then(Term::absolute);
            return Ok(number.map(|number| match sign {
                "-" => Term::number(number.wrapping_neg()),
                "~" => Term::number(!number),
                "!" => Term::number((number == 0).into()),
                _ => Term::number(number),
            }));
        }
        if let [b'\'', byte, b'\'', ..] = *self.cursor.rest().as_bytes() {
            self.cursor.at += 3;
            return Ok(Some(Term::number(byte.into())));
        }
        if self.cursor.rest().starts_with(|c: char| c.is_ascii_digit()) {
            return literal(self.cursor.word()).ok_or_else(|| Problem::error(at, "invalid number"));
        }
        let name =
            self.cursor.symbol().ok_or_else(|| Problem::error(at, "expected an expression"))?;
        if !self.cursor.text[self.cursor.at..].starts_with('(') {
            return Ok((self.lookup)(&name));
        }
        // One of the target's functions, such as `max(a, b)`, which LLVM works out.
        self.cursor.at += 1;
        while self.binary(1, depth + 1).map(|_| self.cursor.eat(","))? {}
        self.cursor.expect(")").map(|()| None)
    }
}

/// The inner `None` is a numbered label such as `1f`, or digits that a macro completes.
fn literal(word: &str) -> Option<Option<Term>> {
    let is_label =
        word.strip_suffix(['f', 'b']).is_some_and(|digits| digits.parse::<u32>().is_ok());
    match parse_unsigned(word.trim_end_matches(['u', 'U', 'l', 'L'])) {
        Some(number) => Some(Some(Term::number(number as i64))),
        None => (is_label || word.contains('\\')).then_some(None),
    }
}

fn apply(operator: &str, left: Term, right: Term) -> Option<Term> {
    let (a, b) = (left.offset, right.offset);
    let comparison = |holds: bool| -i64::from(holds);
    let number = match (operator, left.absolute(), right.absolute()) {
        ("+", _, Some(_)) => return Some(Term { offset: a.wrapping_add(b), ..left }),
        ("+", Some(_), _) => return Some(Term { offset: a.wrapping_add(b), ..right }),
        ("-", _, Some(_)) => return Some(Term { offset: a.wrapping_sub(b), ..left }),
        ("-", ..) if left.section.is_some() && left.section == right.section => a.wrapping_sub(b),
        (_, None, _) | (_, _, None) => return None,
        ("||", ..) => (a != 0 || b != 0).into(),
        ("&&", ..) => (a != 0 && b != 0).into(),
        ("==", ..) => comparison(a == b),
        ("!=" | "<>", ..) => comparison(a != b),
        ("<=", ..) => comparison(a <= b),
        (">=", ..) => comparison(a >= b),
        ("<", ..) => comparison(a < b),
        (">", ..) => comparison(a > b),
        ("<<", ..) => a.wrapping_shl(b as u32),
        (">>", ..) => (a as u64).wrapping_shr(b as u32) as i64,
        ("|", ..) => a | b,
        ("^", ..) => a ^ b,
        ("&", ..) => a & b,
        ("!", ..) => a | !b,
        ("*", ..) => a.wrapping_mul(b),
        ("/", ..) => a.wrapping_div(b),
        _ => a.wrapping_rem(b),
    };
    Some(Term::number(number))
}
