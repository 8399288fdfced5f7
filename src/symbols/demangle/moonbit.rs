//! MoonBit's symbols: `_M0`, a kind, a path, then suffixes. An identifier is its length and its text.

const MAX_TYPE_DEPTH: usize = 64;

pub fn demangle(symbol: &str) -> Option<String> {
    let mut parser = Parser {
        rest: symbol.strip_prefix("_M0")?,
    };
    let mut name = match parser
        .rest
        .strip_prefix("DT")
        .or(parser.rest.strip_prefix('T'))
    {
        Some(rest) => parser.type_name(rest)?,
        None => parser.path()?.0,
    };
    while !parser.rest.is_empty() {
        let unread = parser.rest;
        match parser.suffix() {
            Some(suffix) => name += &suffix,
            // A part that is new to us is shown as it is, so that the name stays apart from others.
            None => {
                return Some(format!(
                    "{name}{}{unread}",
                    if unread.starts_with('.') { "" } else { "#" }
                ));
            }
        }
    }
    Some(name)
}

/// Whether the function belongs to MoonBit's own libraries. None if the symbol is not MoonBit's.
pub fn is_core(symbol: &str) -> Option<bool> {
    Parser {
        rest: symbol.strip_prefix("_M0")?,
    }
    .path()
    .map(|(_, is_core)| is_core)
}

struct Package {
    /// Empty, or with `::` at its end.
    prefix: String,
    is_core: bool,
}

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn next(&mut self) -> Option<char> {
        let mut characters = self.rest.chars();
        let next = characters.next()?;
        self.rest = characters.as_str();
        Some(next)
    }

    fn eat(&mut self, expected: char) -> bool {
        self.rest
            .strip_prefix(expected)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn number(&mut self) -> Option<usize> {
        let (digits, rest) = self
            .rest
            .split_at(self.rest.bytes().take_while(u8::is_ascii_digit).count());
        self.rest = rest;
        digits.parse().ok()
    }

    /// In the text, `__` is an underscore and `_xx` is a byte in hex.
    fn identifier(&mut self) -> Option<String> {
        let length = self.number()?;
        let (text, rest) = self.rest.split_at_checked(length)?;
        self.rest = rest;
        let mut bytes = Vec::new();
        let mut text = text.bytes();
        while let Some(byte) = text.next() {
            let hex = |digit: u8| char::from(digit).to_digit(16).map(|value| value as u8);
            bytes.push(match byte {
                b'_' => match text.next()? {
                    b'_' => b'_',
                    high => hex(high)? << 4 | hex(text.next()?)?,
                },
                other => other,
            });
        }
        String::from_utf8(bytes).ok()
    }

    fn package(&mut self) -> Option<Package> {
        self.eat('P').then_some(())?;
        if self.eat('B') {
            return Some(Package {
                prefix: String::new(),
                is_core: true,
            });
        }
        let under_core = self.eat('C');
        let count = self.next()?.to_digit(10)?;
        let path = (0..count)
            .map(|_| self.identifier())
            .collect::<Option<Vec<_>>>()?
            .join("/");
        let is_core = under_core || path.starts_with("moonbitlang/");
        Some(Package {
            prefix: if path.is_empty() { path } else { path + "::" },
            is_core,
        })
    }

    fn path(&mut self) -> Option<(String, bool)> {
        let kind = self.next()?;
        let Package { prefix, is_core } = self.package()?;
        let first = self.identifier()?;
        match kind {
            'F' => Some((prefix + &first, is_core)),
            'M' => Some((format!("{prefix}{first}::{}", self.identifier()?), is_core)),
            'I' => {
                let (of_trait, name, method) =
                    (self.package()?, self.identifier()?, self.identifier()?);
                let is_core = (is_core || prefix.is_empty()) && of_trait.is_core;
                Some((
                    format!("<{prefix}{first} as {}{name}>::{method}", of_trait.prefix),
                    is_core,
                ))
            }
            'E' => {
                let (extender, method) = (self.package()?, self.identifier()?);
                Some((
                    format!("{}{first}::{method}", extender.prefix),
                    extender.is_core,
                ))
            }
            _ => None,
        }
    }

    /// The name of a wasm-gc type: a named type with any constructor after it, or a built-in one.
    fn type_name(&mut self, rest: &'a str) -> Option<String> {
        self.rest = rest;
        if !rest.starts_with('P') {
            return self.one_type(0);
        }
        let mut name = self.package()?.prefix + &self.identifier()?;
        if self.eat('G') {
            name += &format!("[{}]", self.types(0)?);
        }
        if !self.rest.is_empty() {
            name += &format!("::{}", self.identifier()?);
        }
        Some(name)
    }

    fn suffix(&mut self) -> Option<String> {
        match self.next()? {
            'G' => Some(format!("[{}]", self.types(0)?)),
            'C' => {
                self.number()?;
                self.eat('l').then_some(())?;
                Some(format!("::{{closure:{}}}", self.number()?))
            }
            'N' => {
                let name = self.identifier()?;
                self.eat('S').then_some(())?;
                self.number()?;
                Some(format!("::{name}"))
            }
            _ => None,
        }
    }

    fn types(&mut self, depth: usize) -> Option<String> {
        let mut types = Vec::new();
        while !self.eat('E') {
            types.push(self.one_type(depth)?);
        }
        Some(types.join(", "))
    }

    fn one_type(&mut self, depth: usize) -> Option<String> {
        let depth = Some(depth + 1).filter(|&depth| depth < MAX_TYPE_DEPTH)?;
        let simple = match self.next()? {
            'O' => return Some(format!("{}?", self.one_type(depth)?)),
            'A' => return Some(format!("FixedArray[{}]", self.one_type(depth)?)),
            'N' => return Some(format!("ReadOnlyArray[{}]", self.one_type(depth)?)),
            'U' => return Some(format!("({})", self.types(depth)?)),
            'R' => {
                let name = self.package()?.prefix + &self.identifier()?;
                return Some(if self.eat('G') {
                    format!("{name}[{}]", self.types(depth)?)
                } else {
                    name
                });
            }
            'i' => "Int",
            'j' => "UInt",
            'l' => "Int64",
            'm' => "UInt64",
            'h' => "Int16",
            'k' => "UInt16",
            'y' => "Byte",
            'b' => "Bool",
            'c' => "Char",
            'f' => "Float",
            'd' => "Double",
            's' => "String",
            'z' => "Bytes",
            'u' => "Unit",
            _ => return None,
        };
        Some(simple.to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_symbol_is_readable() {
        for (symbol, readable, core) in [
            ("_M0FP017____moonbit__main", "__moonbit_main", false),
            (
                "_M0FP24demo8a_2dlab411make__adderC1452l42",
                "demo/a-lab4::make_adder::{closure:42}",
                false,
            ),
            (
                "_M0FP14demo11with__localN11count__downS626",
                "demo::with_local::count_down",
                false,
            ),
            ("_M0FP14demo18_e9_9d_a2_e7_a7_af", "demo::面积", false),
            (
                "_M0FP14demo16utf8__2d_2einner",
                "demo::utf8_2d.inner",
                false,
            ),
            (
                "_M0MP14demo5Stack11push__twiceGUsOdEE",
                "demo::Stack::push_twice[(String, Double?)]",
                false,
            ),
            (
                "_M0MPC14json12ParseContext12parse__array",
                "json::ParseContext::parse_array",
                true,
            ),
            (
                "_M0MPB3Map4growGRP14demo4UnitRPB5ArrayGiEE",
                "Map::grow[demo::Unit, Array[Int]]",
                true,
            ),
            (
                "_M0MPB4Iter3mapGisEC974l319",
                "Iter::map[Int, String]::{closure:319}",
                true,
            ),
            (
                "_M0IPB13StringBuilderPB6Logger11write__char",
                "<StringBuilder as Logger>::write_char",
                true,
            ),
            (
                "_M0IP14demo4UnitPB4Show6output",
                "<demo::Unit as Show>::output",
                false,
            ),
            (
                "_M0IP016_24default__implPB4Hash4hashGsE",
                "<$default_impl as Hash>::hash[String]",
                true,
            ),
            (
                "_M0EPC16string10StringViewPC28internal7strconv4foldGlE",
                "internal/strconv::StringView::fold[Int64]",
                true,
            ),
            ("_M0FP14demo3run.dyncall", "demo::run.dyncall", false),
            ("_M0FP14demo3runGZE", "demo::run#GZE", false),
        ] {
            assert_eq!(demangle(symbol).as_deref(), Some(readable));
            assert_eq!(is_core(symbol), Some(core), "{symbol}");
        }
    }

    #[test]
    fn a_type_is_readable() {
        for (symbol, readable) in [
            ("_M0TPB8MutLocalGiE", "MutLocal[Int]"),
            ("_M0DTP14demo5Token4Text", "demo::Token::Text"),
            ("_M0TUciE", "(Char, Int)"),
        ] {
            assert_eq!(demangle(symbol).as_deref(), Some(readable));
        }
    }

    #[test]
    fn a_broken_symbol_is_left_alone() {
        for symbol in [
            "_M0",
            "_M0F",
            "_M0FP14demo99run",
            "_M0FP14demo2_z",
            "_M0FP01面",
            "_M0FP099999999999999999999999",
        ] {
            assert_eq!(demangle(symbol), None, "{symbol}");
        }
    }
}
