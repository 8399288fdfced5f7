//! MoonBit's symbols: `_M0`, then a function or a type, then any suffixes.
//!
//! An identifier is its length and its text. In `_M0MP14demo5Stack4pushGsE`, `M` is for a method,
//! `P1` for a package whose path has one part, and `GsE` for the type argument `String`. So it
//! reads `demo::Stack::push[String]`.

use crate::toolchain::interface::Owner;

const PREFIX: &str = "_M0";
const MAX_TYPE_DEPTH: usize = 64;

pub fn demangle(symbol: &str) -> Option<String> {
    let mut parser = Parser::new(symbol)?;
    let mut name = if parser.eat("DT") || parser.eat("T") {
        parser.object_type()?
    } else {
        parser.function()?.name
    };
    while !parser.rest.is_empty() {
        let unread = parser.rest;
        let Some(suffix) = parser.suffix() else {
            // An unknown part is shown as it is, so that the name stays apart from others.
            let separator = if unread.starts_with('.') { "" } else { "#" };
            return Some(format!("{name}{separator}{unread}"));
        };
        name += &suffix;
    }
    Some(name)
}

/// Only MoonBit's own packages count as libraries. None if the symbol is no MoonBit function.
pub fn owner(symbol: &str) -> Option<Owner> {
    let function = Parser::new(symbol)?.function()?;
    Some(if function.is_core {
        Owner::Library
    } else {
        Owner::User
    })
}

struct Package {
    /// Empty, or with `::` at its end.
    prefix: String,
    /// Whether it is one of MoonBit's own.
    is_core: bool,
}

struct Function {
    name: String,
    is_core: bool,
}

/// Each method reads one part of the grammar, and gives None if the text does not fit.
struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn new(symbol: &'a str) -> Option<Self> {
        let rest = symbol.strip_prefix(PREFIX)?;
        Some(Self { rest })
    }

    fn next(&mut self) -> Option<char> {
        let mut characters = self.rest.chars();
        let next = characters.next()?;
        self.rest = characters.as_str();
        Some(next)
    }

    /// Passes over `expected` if it comes next, and says whether it did.
    fn eat(&mut self, expected: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(expected) else {
            return false;
        };
        self.rest = rest;
        true
    }

    fn require(&mut self, expected: &str) -> Option<()> {
        self.eat(expected).then_some(())
    }

    fn number(&mut self) -> Option<usize> {
        let length = self.rest.bytes().take_while(u8::is_ascii_digit).count();
        let (digits, rest) = self.rest.split_at(length);
        self.rest = rest;
        digits.parse().ok()
    }

    fn identifier(&mut self) -> Option<String> {
        let length = self.number()?;
        let (text, rest) = self.rest.split_at_checked(length)?;
        self.rest = rest;
        unescape(text)
    }

    /// `PB` is the built-in package. `PC` starts a path under the core library, and `P` any other.
    fn package(&mut self) -> Option<Package> {
        self.require("P")?;
        if self.eat("B") {
            return Some(Package {
                prefix: String::new(),
                is_core: true,
            });
        }
        let is_under_core = self.eat("C");
        let part_count = self.next()?.to_digit(10)?;
        let parts: Option<Vec<_>> = (0..part_count).map(|_| self.identifier()).collect();
        let path = parts?.join("/");
        Some(Package {
            is_core: is_under_core || path.starts_with("moonbitlang/"),
            prefix: if path.is_empty() { path } else { path + "::" },
        })
    }

    fn function(&mut self) -> Option<Function> {
        let kind = self.next()?;
        let Package { prefix, is_core } = self.package()?;
        let first = self.identifier()?;
        match kind {
            'F' => Some(Function {
                name: prefix + &first,
                is_core,
            }),
            'M' => Some(Function {
                name: format!("{prefix}{first}::{}", self.identifier()?),
                is_core,
            }),
            // A trait's method, as a type implements it.
            'I' => {
                let trait_package = self.package()?;
                let trait_path = trait_package.prefix + &self.identifier()?;
                let method = self.identifier()?;
                Some(Function {
                    name: format!("<{prefix}{first} as {trait_path}>::{method}"),
                    is_core: (is_core || prefix.is_empty()) && trait_package.is_core,
                })
            }
            // A method that one package adds to another's type.
            'E' => {
                let extender = self.package()?;
                let method = self.identifier()?;
                Some(Function {
                    name: format!("{}{first}::{method}", extender.prefix),
                    is_core: extender.is_core,
                })
            }
            _ => None,
        }
    }

    /// A list of type arguments, a closure with its line, or a local function.
    fn suffix(&mut self) -> Option<String> {
        match self.next()? {
            'G' => Some(format!("[{}]", self.type_list(0)?)),
            'C' => {
                self.number()?;
                self.require("l")?;
                Some(format!("::{{closure:{}}}", self.number()?))
            }
            'N' => {
                let name = self.identifier()?;
                self.require("S")?;
                self.number()?;
                Some(format!("::{name}"))
            }
            _ => None,
        }
    }

    /// The name of a wasm-gc type: a named type with any constructor after it, or a built-in one.
    fn object_type(&mut self) -> Option<String> {
        if !self.rest.starts_with('P') {
            return self.any_type(0);
        }
        let name = self.named_type(0)?;
        if self.rest.is_empty() {
            return Some(name);
        }
        Some(format!("{name}::{}", self.identifier()?))
    }

    fn named_type(&mut self, depth: usize) -> Option<String> {
        let name = self.package()?.prefix + &self.identifier()?;
        if !self.eat("G") {
            return Some(name);
        }
        Some(format!("{name}[{}]", self.type_list(depth)?))
    }

    fn type_list(&mut self, depth: usize) -> Option<String> {
        let mut types = Vec::new();
        while !self.eat("E") {
            types.push(self.any_type(depth)?);
        }
        Some(types.join(", "))
    }

    fn any_type(&mut self, outer_depth: usize) -> Option<String> {
        let depth = outer_depth + 1;
        if depth >= MAX_TYPE_DEPTH {
            return None;
        }
        match self.next()? {
            'O' => Some(format!("{}?", self.any_type(depth)?)),
            'A' => Some(format!("FixedArray[{}]", self.any_type(depth)?)),
            'N' => Some(format!("ReadOnlyArray[{}]", self.any_type(depth)?)),
            'U' => Some(format!("({})", self.type_list(depth)?)),
            'R' => self.named_type(depth),
            letter => primitive_type(letter).map(str::to_owned),
        }
    }
}

/// In an identifier, `__` is an underscore and `_xx` is a byte in hexadecimal.
fn unescape(text: &str) -> Option<String> {
    let mut unescaped = Vec::new();
    let mut bytes = text.bytes();
    while let Some(byte) = bytes.next() {
        unescaped.push(match byte {
            b'_' => match bytes.next()? {
                b'_' => b'_',
                high => hex_digit(high)? << 4 | hex_digit(bytes.next()?)?,
            },
            other => other,
        });
    }
    String::from_utf8(unescaped).ok()
}

fn hex_digit(digit: u8) -> Option<u8> {
    char::from(digit).to_digit(16).map(|value| value as u8)
}

fn primitive_type(letter: char) -> Option<&'static str> {
    Some(match letter {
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
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_symbol_is_readable() {
        for (symbol, readable, expected_owner) in [
            ("_M0FP017____moonbit__main", "__moonbit_main", Owner::User),
            (
                "_M0FP24demo8a_2dlab411make__adderC1452l42",
                "demo/a-lab4::make_adder::{closure:42}",
                Owner::User,
            ),
            (
                "_M0FP14demo11with__localN11count__downS626",
                "demo::with_local::count_down",
                Owner::User,
            ),
            ("_M0FP14demo18_e9_9d_a2_e7_a7_af", "demo::面积", Owner::User),
            (
                "_M0FP14demo16utf8__2d_2einner",
                "demo::utf8_2d.inner",
                Owner::User,
            ),
            (
                "_M0MP14demo5Stack11push__twiceGUsOdEE",
                "demo::Stack::push_twice[(String, Double?)]",
                Owner::User,
            ),
            (
                "_M0MPC14json12ParseContext12parse__array",
                "json::ParseContext::parse_array",
                Owner::Library,
            ),
            (
                "_M0MPB3Map4growGRP14demo4UnitRPB5ArrayGiEE",
                "Map::grow[demo::Unit, Array[Int]]",
                Owner::Library,
            ),
            (
                "_M0MPB4Iter3mapGisEC974l319",
                "Iter::map[Int, String]::{closure:319}",
                Owner::Library,
            ),
            (
                "_M0IPB13StringBuilderPB6Logger11write__char",
                "<StringBuilder as Logger>::write_char",
                Owner::Library,
            ),
            (
                "_M0IP14demo4UnitPB4Show6output",
                "<demo::Unit as Show>::output",
                Owner::User,
            ),
            (
                "_M0IP016_24default__implPB4Hash4hashGsE",
                "<$default_impl as Hash>::hash[String]",
                Owner::Library,
            ),
            (
                "_M0EPC16string10StringViewPC28internal7strconv4foldGlE",
                "internal/strconv::StringView::fold[Int64]",
                Owner::Library,
            ),
            ("_M0FP14demo3run.dyncall", "demo::run.dyncall", Owner::User),
            ("_M0FP14demo3runGZE", "demo::run#GZE", Owner::User),
        ] {
            assert_eq!(demangle(symbol).as_deref(), Some(readable));
            assert_eq!(owner(symbol), Some(expected_owner), "{symbol}");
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
