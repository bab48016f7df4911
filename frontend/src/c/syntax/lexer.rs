//! Bytes to tokens, with line markers and pragmas set aside.

use memchr::{memchr, memmem};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Name,
    Number,
    Character,
    String,
    Punctuator,
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    /// Empty when the bytes are not UTF-8.
    pub text: &'a str,
    pub kind: Kind,
    pub place: Place,
    pub end: u32,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    pub offset: u32,
    pub line: u32,
    /// An index into [`Tokens::files`].
    pub file: u32,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct File<'a> {
    /// As the line marker spells it, without the quotes.
    pub spelling: &'a [u8],
    pub system: bool,
}

/// A line that starts with `#` and is not a line marker.
#[derive(Clone, Copy, Debug)]
pub struct Directive<'a> {
    /// What follows the `#`.
    pub text: &'a str,
    pub place: Place,
    pub next_token: usize,
}

pub struct Tokens<'a> {
    /// Ends with a token of kind `End`.
    pub list: Vec<Token<'a>>,
    pub files: Vec<File<'a>>,
    pub directives: Vec<Directive<'a>>,
}

/// A quick test that spares most files without a loop the parser.
pub fn may_have_loops(source: &[u8]) -> bool {
    let (keyword_for, keyword_while) = (memmem::Finder::new("for"), memmem::Finder::new("while"));
    let mut system = false;
    let mut start = 0;
    memchr::memchr_iter(b'\n', source).chain([source.len()]).any(|end| {
        let line = &source[start..end];
        start = end + 1;
        if let Some((_, file)) = line.strip_prefix(b"#").and_then(line_marker) {
            system = file.is_some_and(|file| file.system);
            return false;
        }
        !system && (keyword_for.find(line).is_some() || keyword_while.find(line).is_some())
    })
}

pub fn tokenize(source: &[u8]) -> Tokens<'_> {
    let mut tokens = Tokens { list: Vec::new(), files: vec![File::default()], directives: Vec::new() };
    let mut at = if source.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
    let mut line = 1u32;
    while let Some(&byte) = source.get(at) {
        let rest = &source[at..];
        let place = Place { offset: at as u32, line, file: tokens.files.len() as u32 - 1 };
        let rest_of_line = || memchr(b'\n', rest).unwrap_or(rest.len());
        at += match (byte, rest.get(1)) {
            (b'\n', _) => {
                line = line.wrapping_add(1);
                1
            }
            (b' ' | b'\t' | b'\r' | 0x0b | 0x0c, _) => 1,
            (b'/', Some(b'/')) => rest_of_line(),
            (b'/', Some(b'*')) => {
                let length = memmem::find(&rest[2..], b"*/").map_or(rest.len(), |end| end + 4);
                line = line.wrapping_add(memchr::memchr_iter(b'\n', &rest[..length]).count() as u32);
                length
            }
            (b'#', _) => {
                let text = &rest[1..rest_of_line()];
                if let Some((number, file)) = line_marker(text) {
                    line = number.wrapping_sub(1);
                    tokens.files.extend(file);
                } else {
                    let text = text.utf8_chunks().next().map_or("", |chunk| chunk.valid());
                    tokens.directives.push(Directive { text, place, next_token: tokens.list.len() });
                }
                text.len() + 1
            }
            _ => {
                let (kind, length) = token(rest);
                let text = without_digraph(std::str::from_utf8(&rest[..length]).unwrap_or(""));
                tokens.list.push(Token { text, kind, place, end: (at + length) as u32 });
                length
            }
        };
    }
    let place = Place { offset: source.len() as u32, line, file: tokens.files.len() as u32 - 1 };
    tokens.list.push(Token { text: "", kind: Kind::End, place, end: place.offset });
    tokens
}

/// `12 "file" flags` or `line 12 "file"`, after the `#`.
pub fn line_marker(text: &[u8]) -> Option<(u32, Option<File<'_>>)> {
    let text = text.trim_ascii();
    let text = text.strip_prefix(b"line").unwrap_or(text).trim_ascii();
    let digits = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let number = std::str::from_utf8(&text[..digits]).ok()?.parse().ok()?;
    let name = text[digits..].trim_ascii().strip_prefix(b"\"");
    let file = name.and_then(|name| {
        let end = memchr::memrchr(b'"', name)?;
        Some(File { spelling: &name[..end], system: name[end..].contains(&b'3') })
    });
    Some((number, file))
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'\\' | 0x80..)
}

fn token(rest: &[u8]) -> (Kind, usize) {
    match rest {
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => {
            let continues = |pair: &[u8]| match *pair {
                [b'e' | b'E' | b'p' | b'P', b'+' | b'-'] => true,
                [_, byte] => is_name_byte(byte) || byte == b'.' || byte == b'\'',
                _ => false,
            };
            (Kind::Number, 1 + rest.windows(2).take_while(|pair| continues(pair)).count())
        }
        [b'"' | b'\'', ..] => quoted(rest, 0),
        [b'L' | b'u' | b'U', b'"' | b'\'', ..] => quoted(rest, 1),
        [b'u', b'8', b'"' | b'\'', ..] => quoted(rest, 2),
        [first, ..] if is_name_byte(*first) => {
            (Kind::Name, rest.iter().take_while(|&&byte| is_name_byte(byte)).count())
        }
        [b'<', b'<', b'=', ..] | [b'>', b'>', b'=', ..] | [b'.', b'.', b'.', ..] => (Kind::Punctuator, 3),
        [b'+' | b'-' | b'*' | b'/' | b'%' | b'&' | b'|' | b'^' | b'<' | b'>' | b'=' | b'!', b'=', ..]
        | [b'-' | b':' | b'%', b'>', ..]
        | [b'<', b':' | b'%', ..] => (Kind::Punctuator, 2),
        [first @ (b'+' | b'-' | b'&' | b'|' | b'<' | b'>'), second, ..] if first == second => {
            (Kind::Punctuator, 2)
        }
        _ => (Kind::Punctuator, 1),
    }
}

fn quoted(rest: &[u8], prefix: usize) -> (Kind, usize) {
    let quote = rest[prefix];
    let mut at = prefix + 1;
    while at < rest.len() && rest[at] != quote && rest[at] != b'\n' {
        at += if rest[at] == b'\\' { 2 } else { 1 };
    }
    (if quote == b'"' { Kind::String } else { Kind::Character }, rest.len().min(at + 1))
}

fn without_digraph(text: &str) -> &str {
    match text {
        "<:" => "[",
        ":>" => "]",
        "<%" => "{",
        "%>" => "}",
        _ => text,
    }
}

impl File<'_> {
    /// The path, with the marker's escapes undone.
    pub fn name(&self) -> String {
        let mut name = Vec::new();
        let mut rest = self.spelling;
        loop {
            let (byte, length) = match *rest {
                [] => return String::from_utf8_lossy(&name).into_owned(),
                [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => {
                    ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), 4)
                }
                [b'\\', b'n', ..] => (b'\n', 2),
                [b'\\', b't', ..] => (b'\t', 2),
                [b'\\', escaped, ..] => (escaped, 2),
                [byte, ..] => (byte, 1),
            };
            name.push(byte);
            rest = &rest[length..];
        }
    }
}
