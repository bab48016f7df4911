//! A line of the user's source, with carets under a part of it.

use std::fmt::{self, Formatter};
use std::ops::Range;

use nestwise_toolchain::manifest::read_source;

const SHOWN_CHARACTERS: usize = 100;

/// Nothing when the file cannot be read, as after a `#line`. `blocker` is preprocessed text, or empty.
pub fn quote(f: &mut Formatter, file: &str, line: u32, blocker: &str) -> fmt::Result {
    let bytes = read_source(file.as_ref()).unwrap_or_default();
    let source = String::from_utf8_lossy(&bytes);
    let Some(text) = source.trim_start_matches('\u{feff}').lines().nth((line as usize).wrapping_sub(1))
    else {
        return Ok(());
    };
    let shown = printable(text.trim());
    writeln!(f, "{line:>12} | {shown}")?;
    match place_of(blocker, &shown) {
        _ if blocker.is_empty() => Ok(()),
        place => writeln!(f, "{:>12} | {}{}", "", " ".repeat(place.start), "^".repeat(place.len())),
    }
}

/// On one line of a terminal, and shortened.
pub fn printable(text: &str) -> String {
    let mut characters = text.chars().map(|letter| if letter.is_control() { ' ' } else { letter });
    let start: String = characters.by_ref().take(SHOWN_CHARACTERS).collect();
    start + if characters.next().is_some() { "..." } else { "" }
}

/// In characters: the longest start of the blocker that the line has. Where a macro hides even its first word, all.
fn place_of(blocker: &str, line: &str) -> Range<usize> {
    let wanted: Vec<char> = blocker.chars().filter(|letter| !letter.is_whitespace()).collect();
    let letters: Vec<(usize, char)> =
        line.chars().enumerate().filter(|(_, letter)| !letter.is_whitespace()).collect();
    let matching =
        |start: usize| letters[start..].iter().zip(&wanted).take_while(|((_, a), b)| a == *b).count();
    let first_word = wanted.iter().take_while(|letter| letter.is_alphanumeric() || **letter == '_').count();
    let best = (0..letters.len()).rev().max_by_key(|&start| matching(start));
    match best.filter(|&start| matching(start) >= (first_word + 1).min(wanted.len()).max(1)) {
        Some(start) => letters[start].0..letters[start + matching(start) - 1].0 + 1,
        None => 0..line.chars().count(),
    }
}
