//! The command line of gcc and clang, with a role for each argument.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

/// Response files may name each other, also in a circle.
const MOST_RESPONSE_FILES: usize = 64;

/// Flags that take the next word when they stand alone, by role. Most also take a joined value.
const PREPROCESSOR_WITH_VALUE: &str = "-D -U -I -A -F -include -imacros -isystem -iquote -idirafter -iprefix \
    -iwithprefix -iwithprefixbefore -isysroot -imultilib -include-pch --include \
    --define-macro --undefine-macro --include-directory";
const DEPENDENCY_WITH_VALUE: &str = "-MF -MT -MQ -MJ -dependency-file --serialize-diagnostics -aux-info";
const LINK_WITH_VALUE: &str = "-l -L -T -u -z -e -Xlinker -framework -rpath";
const FLAG_WITH_VALUE: &str = "-B -Xassembler -Xclang -mllvm -target -arch --param --sysroot -specs --specs \
    -wrapper -dumpbase -dumpbase-ext -dumpdir --config -resource-dir -gcc-toolchain --std";

const PREPROCESSOR: &str = "-nostdinc -undef -trigraphs";
const DEPENDENCY: &str = "-H -C -CC -P -dD -dM -dN -dI -dU";
const PREPROCESSOR_PREFIXES: &str = "-D -U -I -include -imacros -isystem -iquote -idirafter --include \
    --define-macro= --undefine-macro= -finput-charset=";
const DEPENDENCY_PREFIXES: &str = "-M --write-dependencies --write-user-dependencies";
const LINK: &str = "-shared -static -static-pie -pie -no-pie -rdynamic -s -r -nostdlib -nostartfiles \
    -nodefaultlibs";
const LINK_PREFIXES: &str = "-l -L -Wl, -static-lib -shared-lib -fuse-ld= --ld-path=";
/// Flags with which the compiler answers a question and makes no code.
const QUERIES: &str = "-E -M -MM -fsyntax-only -### --preprocess --dependencies --user-dependencies --version \
    --analyze --target-help -dumpversion -dumpfullversion -dumpmachine -dumpspecs -emit-ast -cc1 -cc1as";
const QUERY_PREFIXES: &str = "-print- --print- --help";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CommandLine {
    pub arguments: Vec<Argument>,
}

/// A file, or a flag with its value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Argument {
    pub role: Role,
    pub words: Vec<OsString>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A C file that is not yet preprocessed.
    Source,
    /// An object, a library, a file in another language, or standard input.
    OtherInput,
    /// `-o`.
    Output,
    /// `-x`.
    Language,
    /// `-c`, `-S`, `-E` and the other flags that say where to stop.
    Stage(Stage),
    /// `-D`, `-I` and the others that only the preprocessor reads.
    Preprocessor,
    /// Any other flag behind `-Wp,` or `-Xpreprocessor`. The compiler proper gets it with unpreprocessed source.
    PassedFlag,
    /// `-MD` and the others that ask for a report on the source, or shape the text of `-E`.
    Dependency,
    /// `-l`, `-L` and the others that only the linker reads.
    Link,
    /// Any other flag, known or not. Each stage gets these.
    Flag,
}

impl Role {
    /// What decides the meaning of a source.
    pub const FOR_SOURCE: [Role; 3] = [Role::Preprocessor, Role::PassedFlag, Role::Flag];
}

/// Where the compiler stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// It makes no code: `-E`, `-M`, `--version` and the like.
    Query,
    Assembly,
    Object,
    Link,
}

impl CommandLine {
    /// Expands response files. Never fails: what is wrong with a command line is for the compiler to say.
    pub fn parse(words: impl IntoIterator<Item = impl Into<OsString>>) -> CommandLine {
        let mut words = expand_response_files(words.into_iter().map(Into::into).collect()).into_iter();
        let mut arguments = Vec::new();
        let mut language = OsString::from("none");
        // The role of the flag whose value the preprocessor is still to be passed.
        let mut awaited = None;
        while let Some(word) = words.next() {
            let passed = match word.as_bytes().strip_prefix(b"-Wp,") {
                Some(list) => Some(
                    list.split(|&byte| byte == b',').map(|part| OsStr::from_bytes(part).into()).collect(),
                ),
                None => (word == "-Xpreprocessor").then(|| Vec::from_iter(words.next())),
            };
            if let Some(passed) = passed {
                arguments.extend(passed.into_iter().map(|word| passed_argument(word, &mut awaited)));
                continue;
            }
            let (role, takes_value) = classify(&word, &language);
            let mut argument = Argument { role, words: vec![word] };
            if takes_value {
                argument.words.extend(words.next());
            }
            // CMake hands clang a precompiled header as `-Xclang -include -Xclang FILE`.
            if argument.words == ["-Xclang", "-include"] || argument.words == ["-Xclang", "-include-pch"] {
                argument.role = Role::Preprocessor;
                argument.words.extend(words.by_ref().take(2));
            }
            if role == Role::Language {
                language = argument.value().into();
            }
            arguments.push(argument);
        }
        CommandLine { arguments }
    }

    /// The words of the arguments that have one of `roles`, in their order.
    pub fn words<'a>(&'a self, roles: &'a [Role]) -> impl Iterator<Item = &'a OsStr> {
        let chosen = self.arguments.iter().filter(|argument| roles.contains(&argument.role));
        chosen.flat_map(|argument| &argument.words).map(OsString::as_os_str)
    }

    pub fn sources(&self) -> Vec<&Path> {
        self.words(&[Role::Source]).map(Path::new).collect()
    }

    pub fn output(&self) -> Option<&Path> {
        let last = self.arguments.iter().rfind(|argument| argument.role == Role::Output)?;
        Some(Path::new(last.value()))
    }

    /// One for each source, or the one that `-o` names or a link makes.
    pub fn outputs(&self) -> Vec<PathBuf> {
        let default = |extension| {
            let name =
                |source: &Path| Path::new(source.file_name().unwrap_or_default()).with_extension(extension);
            self.sources().into_iter().map(name).collect()
        };
        match (self.stage(), self.output()) {
            (Stage::Query, _) => Vec::new(),
            (_, Some(output)) => vec![output.into()],
            (Stage::Assembly, None) => default("s"),
            (Stage::Object, None) => default("o"),
            (Stage::Link, None) => vec!["a.out".into()],
        }
    }

    pub fn stage(&self) -> Stage {
        let stages = self.arguments.iter().filter_map(|argument| match argument.role {
            Role::Stage(stage) => Some(stage),
            _ => None,
        });
        stages.min().unwrap_or(Stage::Link)
    }

    /// The words with the role [`Role::Flag`], as text.
    pub fn flags(&self) -> Vec<&str> {
        self.words(&[Role::Flag]).filter_map(OsStr::to_str).collect()
    }
}

impl Argument {
    /// Of `-o` or `-x`, joined or not.
    fn value(&self) -> &OsStr {
        let flag = self.words[0].as_bytes();
        let joined = flag.strip_prefix(b"--output=").or(flag.get(2..)).unwrap_or_default();
        self.words.get(1).map_or(OsStr::from_bytes(joined), OsString::as_os_str)
    }
}

/// One word for the preprocessor, on its own.
fn passed_argument(word: OsString, awaited: &mut Option<Role>) -> Argument {
    let role = awaited.take().unwrap_or_else(|| {
        let (role, takes_value) = match classify(&word, "none".as_ref()) {
            // Here they take the file's name.
            _ if word == "-MD" || word == "-MMD" => (Role::Dependency, true),
            found @ (Role::Dependency | Role::Preprocessor, _) => found,
            _ => (Role::PassedFlag, false),
        };
        *awaited = takes_value.then_some(role);
        role
    });
    Argument { role, words: vec!["-Xpreprocessor".into(), word] }
}

/// The role of a word, and whether the next word belongs to it.
fn classify(word: &OsStr, language: &OsStr) -> (Role, bool) {
    let text = word.to_string_lossy();
    let is = |list: &str| list.split(' ').any(|flag| flag == text);
    let begins = |list: &str| list.split(' ').any(|prefix| text.starts_with(prefix));
    match &*text {
        "-" => (Role::OtherInput, false),
        _ if !text.starts_with('-') => {
            let is_c = language == "c" || (language == "none" && text.ends_with(".c"));
            (if is_c { Role::Source } else { Role::OtherInput }, false)
        }
        "-c" | "--compile" => (Role::Stage(Stage::Object), false),
        "-S" | "--assemble" => (Role::Stage(Stage::Assembly), false),
        _ if is(QUERIES) || begins(QUERY_PREFIXES) => (Role::Stage(Stage::Query), false),
        _ if is("-o --output") || begins("-o --output=") => (Role::Output, is("-o --output")),
        _ if begins("-x") => (Role::Language, is("-x")),
        _ if is(DEPENDENCY_WITH_VALUE) => (Role::Dependency, true),
        _ if is(PREPROCESSOR_WITH_VALUE) => (Role::Preprocessor, true),
        _ if is(LINK_WITH_VALUE) => (Role::Link, true),
        _ if is(FLAG_WITH_VALUE) => (Role::Flag, true),
        _ if is(DEPENDENCY) || begins(DEPENDENCY_PREFIXES) => (Role::Dependency, false),
        _ if is(PREPROCESSOR) || begins(PREPROCESSOR_PREFIXES) => (Role::Preprocessor, false),
        _ if is(LINK) || begins(LINK_PREFIXES) => (Role::Link, false),
        _ => (Role::Flag, false),
    }
}

/// As in gcc, a response file that cannot be read stays as a word.
fn expand_response_files(mut words: Vec<OsString>) -> Vec<OsString> {
    let (mut at, mut expanded) = (0, 0);
    while at < words.len() && expanded < MOST_RESPONSE_FILES {
        let path = words[at].as_bytes().strip_prefix(b"@").map(|name| Path::new(OsStr::from_bytes(name)));
        // A pipe can be read only once, and the compiler needs it too.
        match path.filter(|path| path.is_file()).and_then(|path| std::fs::read(path).ok()) {
            Some(contents) => {
                words.splice(at..=at, response_words(&contents));
                expanded += 1;
            }
            None => at += 1,
        }
    }
    words
}

/// Not the shell's rules: a backslash also escapes inside single quotes, and `#` is a letter.
fn response_words(contents: &[u8]) -> Vec<OsString> {
    let mut words = Vec::new();
    let (mut word, mut quote) = (None::<Vec<u8>>, None);
    let mut bytes = contents.iter().copied();
    while let Some(byte) = bytes.next() {
        if quote.is_none() && byte.is_ascii_whitespace() {
            words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        match byte {
            b'\\' => word.extend(bytes.next()),
            _ if quote == Some(byte) => quote = None,
            b'"' | b'\'' if quote.is_none() => quote = Some(byte),
            _ => word.push(byte),
        }
    }
    words.into_iter().chain(word).map(OsString::from_vec).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> CommandLine {
        CommandLine::parse(text.split(' '))
    }

    #[test]
    fn values_of_flags_are_not_files() {
        let line = parse("-include pre.c -MF deps.c -D X -o out.c main.c -l m -Xlinker l.c -c");
        assert_eq!(line.sources(), [Path::new("main.c")]);
        assert_eq!(line.output(), Some(Path::new("out.c")));
        assert_eq!(line.stage(), Stage::Object);
    }

    #[test]
    fn each_word_for_the_preprocessor_has_its_own_role() {
        let line = parse("-Wp,-MD,a.d,-DX=1,-I,dir,-fwrapv -Xpreprocessor -MT -Xpreprocessor a.o a.c");
        let passed = |role| line.words(&[role]).skip(1).step_by(2).map(OsStr::to_owned).collect::<Vec<_>>();
        assert_eq!(passed(Role::Dependency), ["-MD", "a.d", "-MT", "a.o"]);
        assert_eq!(passed(Role::Preprocessor), ["-DX=1", "-I", "dir"]);
        assert_eq!(passed(Role::PassedFlag), ["-fwrapv"]);
    }

    #[test]
    fn the_language_flag_decides_what_is_c() {
        let line = parse("a.c b.cpp -xc++ c.c -x c d.txt - -x none e.c f.C");
        assert_eq!(line.sources(), ["a.c", "d.txt", "e.c"].map(Path::new));
    }

    #[test]
    fn the_earliest_stage_wins() {
        assert_eq!(parse("-c -E a.c").stage(), Stage::Query);
        assert_eq!(parse("-MD -c a.c").stage(), Stage::Object);
        assert_eq!(parse("a.c -oa").stage(), Stage::Link);
    }

    #[test]
    fn response_files_follow_gccs_quoting() {
        let words = response_words(b"-DA='x y' \"a b.c\"\r\n#c\\ d ''");
        assert_eq!(words, ["-DA=x y", "a b.c", "#c d", ""]);
    }
}
