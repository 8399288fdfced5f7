//! MoonBit's symbols: `_M0`, then a function or a type, then any suffixes.
//!
//! An identifier is its length and its text. In `_M0MP14demo5Stack4pushGsE`, `M` is for a method,
//! `P1` for a package whose path has one part, and `GsE` for the type argument `String`. So it
//! reads `demo::Stack::push[String]`.
//!
//! | Part | Form |
//! | --- | --- |
//! | function | `F` package name |
//! | method | `M` package type name |
//! | trait method | `I` package type package trait name |
//! | extension method | `E` package type package name |
//! | wasm-gc type | `T` or `DT`, then package name and any constructor, or a built-in type |
//! | package | `PB`, or `P` or `PC` with a count and that many identifiers |
//! | suffix | `G` types `E`, or `C` number `l` line, or `N` name `S` number |

use crate::toolchain::interface::{self, Owner};

const PREFIX: &str = "_M0";
/// Types are read by recursion, so a symbol must not nest them without end.
const MAX_TYPE_DEPTH: usize = 64;

/// The readable form of a symbol. None if it is not MoonBit's, or is broken before its suffixes.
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
    if function.package.is_core {
        Some(Owner::Library)
    } else {
        Some(Owner::User)
    }
}

/// None if the symbol is no MoonBit function.
pub fn package(symbol: &str) -> Option<interface::Package> {
    let package = Parser::new(symbol)?.function()?.package;
    // The core library's private functions are in no package.
    Some(if package.is_core || package.path.is_empty() {
        interface::Package::Standard
    } else {
        interface::Package::Named(package.path)
    })
}

struct Package {
    /// Such as `demo/parser`. Empty for the built-in package.
    path: String,
    /// Whether it is one of MoonBit's own.
    is_core: bool,
}

impl Package {
    /// The readable name of an item of the package.
    fn qualify(&self, item: &str) -> String {
        if self.path.is_empty() {
            item.to_owned()
        } else {
            format!("{}::{item}", self.path)
        }
    }
}

struct Function {
    /// Readable, and without any suffixes.
    name: String,
    /// The package that its code is in.
    package: Package,
}

/// Each method reads one part of the grammar, and gives None if the text does not fit.
struct Parser<'a> {
    /// The part of the symbol that has not been read.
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

    /// Passes over `expected`, which must come next.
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
                path: String::new(),
                is_core: true,
            });
        }
        let is_under_core = self.eat("C");
        let part_count = self.next()?.to_digit(10)?;
        let mut parts = Vec::new();
        for _ in 0..part_count {
            parts.push(self.identifier()?);
        }
        let path = parts.join("/");
        Some(Package {
            is_core: is_under_core || path.starts_with("moonbitlang/"),
            path,
        })
    }

    fn function(&mut self) -> Option<Function> {
        match self.next()? {
            'F' => self.plain_function(),
            'M' => self.method(),
            'I' => self.trait_method(),
            'E' => self.extension_method(),
            _ => None,
        }
    }

    fn plain_function(&mut self) -> Option<Function> {
        let package = self.package()?;
        let name = self.identifier()?;
        Some(Function {
            name: package.qualify(&name),
            package,
        })
    }

    fn method(&mut self) -> Option<Function> {
        let package = self.package()?;
        let type_path = package.qualify(&self.identifier()?);
        let method = self.identifier()?;
        Some(Function {
            name: format!("{type_path}::{method}"),
            package,
        })
    }

    /// A trait's method, as a type implements it. It is the user's if the type or the trait is.
    fn trait_method(&mut self) -> Option<Function> {
        let type_package = self.package()?;
        let type_path = type_package.qualify(&self.identifier()?);
        let trait_package = self.package()?;
        let trait_path = trait_package.qualify(&self.identifier()?);
        let method = self.identifier()?;
        // A trait's default method has a made-up type in no package, so only the trait tells.
        let type_is_core = type_package.is_core || type_package.path.is_empty();
        Some(Function {
            name: format!("<{type_path} as {trait_path}>::{method}"),
            package: if type_is_core {
                trait_package
            } else {
                type_package
            },
        })
    }

    /// A method that one package adds to another's type. It is named after the one that adds it.
    fn extension_method(&mut self) -> Option<Function> {
        let _type_package = self.package()?;
        let type_name = self.identifier()?;
        let extending_package = self.package()?;
        let method = self.identifier()?;
        Some(Function {
            name: format!("{}::{method}", extending_package.qualify(&type_name)),
            package: extending_package,
        })
    }

    /// What may follow a name, in its readable form.
    fn suffix(&mut self) -> Option<String> {
        match self.next()? {
            'G' => Some(format!("[{}]", self.type_list(0)?)),
            'C' => self.closure(),
            'N' => self.local_function(),
            _ => None,
        }
    }

    fn closure(&mut self) -> Option<String> {
        let _serial_number = self.number()?;
        self.require("l")?;
        let line = self.number()?;
        Some(format!("::{{closure:{line}}}"))
    }

    fn local_function(&mut self) -> Option<String> {
        let name = self.identifier()?;
        self.require("S")?;
        let _serial_number = self.number()?;
        Some(format!("::{name}"))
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

    /// A type of some package, with any type arguments.
    fn named_type(&mut self, depth: usize) -> Option<String> {
        let name = self.package()?.qualify(&self.identifier()?);
        if !self.eat("G") {
            return Some(name);
        }
        Some(format!("{name}[{}]", self.type_list(depth)?))
    }

    /// Types up to an `E`, joined by commas.
    fn type_list(&mut self, depth: usize) -> Option<String> {
        let mut types = Vec::new();
        while !self.eat("E") {
            types.push(self.any_type(depth)?);
        }
        Some(types.join(", "))
    }

    /// `outer_depth` is how many types this one is nested in.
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
        if byte == b'_' {
            unescaped.push(escaped_byte(&mut bytes)?);
        } else {
            unescaped.push(byte);
        }
    }
    String::from_utf8(unescaped).ok()
}

/// Reads what follows the underscore that starts an escape.
fn escaped_byte(bytes: &mut impl Iterator<Item = u8>) -> Option<u8> {
    let first = bytes.next()?;
    if first == b'_' {
        return Some(b'_');
    }
    let high = hex_digit(first)?;
    let low = hex_digit(bytes.next()?)?;
    Some(high * 16 + low)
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
