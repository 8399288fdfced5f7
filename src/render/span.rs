//! A piece of text, and what kind of text it is.

/// Each writer has its own look for these.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Style {
    #[default]
    Plain,
    Strong,
    Faint,
    Good,
    Bad,
    /// A function's name, which may be shortened to fit.
    Name,
    /// A file and line, which may be shortened to fit.
    Path,
    /// Something to type or look for, which stays whole.
    Code,
}

/// Text in one style. It is not yet escaped.
#[derive(Clone, Debug, Default)]
pub struct Span {
    pub text: String,
    pub style: Style,
}

impl Style {
    /// A span of this style.
    pub fn of(self, text: impl Into<String>) -> Span {
        Span {
            text: text.into(),
            style: self,
        }
    }
}

impl<T: Into<String>> From<T> for Span {
    fn from(text: T) -> Self {
        Style::Plain.of(text)
    }
}
