//! Type IDs, which match an indirect call with the functions that it may reach.

use crate::metadata::check_depth;
use crate::problem::Problem;

/// The largest type that has an ID here: a mebibyte.
const MAX_BITS: u64 = 8 << 20;

/// The type ID of a function, from the sizes in bits of its result (`None` for void) and its
/// parameters. There is none if a size is 0 or above a mebibyte.
pub fn type_id(result_bits: Option<u64>, parameter_bits: &[u64]) -> Option<String> {
    let mut id = String::from(if result_bits.is_none() { "v" } else { "" });
    for &bits in result_bits.iter().chain(parameter_bits) {
        match bits {
            33..=64 => id.push('l'),
            1..=MAX_BITS => id.push_str(&"i".repeat(bits.div_ceil(32) as usize)),
            _ => return None,
        }
    }
    Some(id)
}

/// The type ID of a signature in LLVM's notation, such as `double(ptr addrspace(3), <2 x i32>)`.
///
/// # Errors
/// If the text is no such signature, or one of its types has no encoding.
pub fn type_id_of_signature(signature: &str) -> Result<String, Problem> {
    let mut parser = Parser { text: signature, at: 0 };
    let is_void = parser.eat("void");
    let result = if is_void { None } else { Some(parser.encodable()?) };
    parser.expect("(")?;
    let mut parameters = Vec::new();
    let mut more = !parser.eat(")");
    while more {
        // Variadic arguments are no part of the ID, and C spells an empty list `(void)`.
        if parser.eat("...") || parameters.is_empty() && parser.eat("void") {
            parser.expect(")")?;
            break;
        }
        parameters.push(parser.encodable()?);
        parser.skip_attributes()?;
        more = parser.eat(",");
        if !more {
            parser.expect(")")?;
        }
    }
    if !parser.rest().is_empty() {
        return Err(Problem::error(parser.at, "expected the end of the signature"));
    }
    type_id(result, &parameters).ok_or_else(|| Problem::error(0, "a type has no encoding"))
}

#[derive(Clone, Copy)]
struct Layout {
    bits: u64,
    align_bits: u64,
}

impl Layout {
    fn natural(bits: u64) -> Self {
        Self { bits, align_bits: bits.min(MAX_BITS).next_power_of_two().max(8) }
    }

    fn stride(self) -> u64 {
        self.bits.next_multiple_of(self.align_bits)
    }
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Parser<'a> {
    fn rest(&mut self) -> &'a str {
        let rest = self.text[self.at..].trim_start();
        self.at = self.text.len() - rest.len();
        rest
    }

    fn eat(&mut self, token: &str) -> bool {
        let found = self.rest().starts_with(token);
        self.at += if found { token.len() } else { 0 };
        found
    }

    fn expect(&mut self, token: &str) -> Result<(), Problem> {
        if self.eat(token) {
            Ok(())
        } else {
            Err(Problem::error(self.at, format!("expected `{token}`")))
        }
    }

    fn take_while(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let taken = &rest[..rest.find(|c| !belongs(c)).unwrap_or(rest.len())];
        self.at += taken.len();
        taken
    }

    fn word(&mut self) -> &'a str {
        self.take_while(|c| c.is_ascii_alphanumeric() || "_%.".contains(c))
    }

    fn number(&mut self) -> Result<u64, Problem> {
        let digits = self.take_while(|c| c.is_ascii_digit());
        let at = self.at - digits.len();
        digits.parse::<u32>().map(u64::from).map_err(|_| Problem::error(at, "expected a number"))
    }

    /// Passes over `byval(T)`, `align 8`, `%name` and the like, none of which changes the ID.
    fn skip_attributes(&mut self) -> Result<(), Problem> {
        loop {
            let word = self.word();
            if scalar(word).is_some() || word == "ptr" {
                return Err(Problem::error(self.at - word.len(), "expected `,` before this type"));
            }
            if word.is_empty() {
                return Ok(());
            }
            let mut depth = usize::from(self.eat("("));
            while depth > 0 {
                self.take_while(|c| c != '(' && c != ')');
                depth =
                    if self.eat("(") { depth + 1 } else { self.expect(")").map(|()| depth - 1)? };
            }
        }
    }

    fn encodable(&mut self) -> Result<u64, Problem> {
        self.rest();
        match (self.at, self.layout(0)?.bits) {
            (at, 0) => Err(Problem::error(at, "a type of size 0 has no encoding")),
            (_, bits) => Ok(bits),
        }
    }

    fn layout(&mut self, depth: usize) -> Result<Layout, Problem> {
        self.rest();
        let at = self.at;
        check_depth(depth, at)?;
        let mut layout = if self.eat("<{") {
            let fields = self.fields(depth, true)?;
            self.expect(">").map(|()| fields)?
        } else if self.eat("{") {
            self.fields(depth, false)?
        } else if self.eat("<") {
            let (count, element) = self.repeated(depth, ">")?;
            Layout::natural(count * element.bits)
        } else if self.eat("[") {
            let (count, element) = self.repeated(depth, "]")?;
            Layout { bits: count * element.stride(), ..element }
        } else {
            match self.word() {
                "ptr" => self.pointer()?,
                word => scalar(word).ok_or_else(|| {
                    Problem::error(at, "expected a type such as i32, float, ptr or <2 x i32>")
                })?,
            }
        };
        while self.rest().starts_with('*') || self.rest().starts_with("addrspace") {
            layout = self.pointer()?;
            self.expect("*")?;
        }
        if layout.bits > MAX_BITS {
            return Err(Problem::error(at, "this type is larger than a mebibyte"));
        }
        Ok(layout)
    }

    fn pointer(&mut self) -> Result<Layout, Problem> {
        let mut space = 0;
        if self.eat("addrspace") {
            self.expect("(")?;
            space = self.number()?;
            self.expect(")")?;
        }
        Ok(Layout::natural(match space {
            2 | 3 | 5 | 6 => 32,
            // Buffer resources, alone or with an offset and an index.
            7 => 160,
            8 => 128,
            9 => 192,
            _ => 64,
        }))
    }

    fn repeated(&mut self, depth: usize, close: &str) -> Result<(u64, Layout), Problem> {
        let count = self.number()?;
        self.expect("x")?;
        let element = self.layout(depth + 1)?;
        self.expect(close).map(|()| (count, element))
    }

    fn fields(&mut self, depth: usize, packed: bool) -> Result<Layout, Problem> {
        let mut whole = Layout { bits: 0, align_bits: 8 };
        let mut more = !self.rest().starts_with('}');
        while more {
            let field = self.layout(depth + 1)?;
            let align_bits = if packed { 8 } else { field.align_bits };
            whole.bits = whole.bits.next_multiple_of(align_bits) + field.stride();
            whole.align_bits = whole.align_bits.max(align_bits);
            more = self.eat(",");
        }
        self.expect("}").map(|()| Layout { bits: whole.stride(), ..whole })
    }
}

fn scalar(name: &str) -> Option<Layout> {
    let bits = match name {
        "half" | "bfloat" => 16,
        "float" => 32,
        "double" => 64,
        "fp128" => 128,
        _ => {
            let integer = Layout::natural(name.strip_prefix('i')?.parse::<u32>().ok()?.into());
            return Some(Layout { align_bits: integer.align_bits.min(64), ..integer });
        }
    };
    Some(Layout::natural(bits))
}

#[cfg(test)]
mod tests {
    use super::type_id_of_signature;

    #[test]
    fn types_count_by_their_size() {
        for (signature, id) in [
            ("void()", "v"),
            ("void (i8, i16, i1)", "viii"),
            ("i8*(float addrspace(3)*, ptr addrspace(5) byval({ i64, i64 }) align 8 %s)", "lii"),
            ("double(double, i128)", "lliiii"),
            ("<4 x i32>(<2 x i32>, <3 x float>, ...)", "iiiiliii"),
            ("{ i8, i64 }(<{ i8, i32 }>, [3 x i16])", "iiiill"),
        ] {
            assert_eq!(type_id_of_signature(signature).as_deref(), Ok(id), "{signature}");
        }
    }

    #[test]
    fn mistakes_are_located() {
        let place = |signature: &str| type_id_of_signature(signature).unwrap_err().at;
        assert_eq!(place("void(i32, {})"), 10);
        assert_eq!(place("void(int)"), 5);
        assert_eq!(place("void(i32 i32)"), 9);
        assert_eq!(place("void([4294967295 x [4294967295 x i64]])"), 19);
        assert_eq!(place(&"{".repeat(100_000)), 65);
        for bytes in
            gfxlink_testkit::mutations(b"<2 x ptr>({ i8, [9 x i64] } byval(i8))", 1).take(5000)
        {
            let text = String::from_utf8_lossy(&bytes);
            assert!(type_id_of_signature(&text).err().is_none_or(|p| text.is_char_boundary(p.at)));
        }
    }
}
