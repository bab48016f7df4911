//! Lets nestwise's own options stand among the compiler's flags, as in `explain heat.c -O2 --json`.
//!
//! clap takes every word after the first file for a compiler flag, so the options that it knows move forward.

use std::ffi::OsString;

pub fn options_first(root: &clap::Command, words: Vec<OsString>) -> Vec<OsString> {
    let mut words = words.into_iter().peekable();
    let mut front: Vec<OsString> = words.next().into_iter().collect();
    let mut command = root;
    while let Some(inner) = words.peek().and_then(|word| command.find_subcommand(word)) {
        command = inner;
        front.extend(words.next());
    }
    if !command.get_positionals().any(clap::Arg::is_allow_hyphen_values_set) {
        return front.into_iter().chain(words).collect();
    }
    let mut back = Vec::new();
    while let Some(word) = words.next_if(|word| word != "--") {
        let text = word.to_string_lossy();
        let name = text.split('=').next().and_then(|flag| flag.strip_prefix("--"));
        let is_it = |option: &&clap::Arg| match name {
            Some(name) => option.get_long() == Some(name),
            None => back.is_empty() && option.get_short().is_some_and(|short| text == format!("-{short}")),
        };
        match command.get_arguments().find(is_it) {
            Some(option) if option.get_action().takes_values() && !text.contains('=') => {
                front.extend([word].into_iter().chain(words.next()));
            }
            None if name != Some("help") => back.push(word),
            _ => front.push(word),
        }
    }
    front.into_iter().chain(back).chain(words).collect()
}
