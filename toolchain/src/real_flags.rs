//! The flags that the compiler proper gets, after wrappers, specs and `-Wp,` have had their say.

/// Makes the driver show two commands: for C, and for the preprocessed C that nestwise hands back.
pub const QUESTION: [&str; 9] = ["-###", "-w", "-S", "-x", "c", "/dev/null", "-x", "cpp-output", "/dev/null"];

pub struct RealFlags {
    pub flags: Vec<String>,
    pub obstacle: Option<String>,
}

impl RealFlags {
    /// From what the driver printed when it was given [`QUESTION`].
    pub fn read(answer: &[u8]) -> RealFlags {
        let answer = String::from_utf8_lossy(answer);
        let commands: Vec<_> = answer.lines().filter_map(flags_of_compiler_proper).collect();
        let [source, .., preprocessed] = &commands[..] else {
            let obstacle = Some("the host compiler does not show its flags when given -###".into());
            return RealFlags { flags: Vec::new(), obstacle };
        };
        let lost = source.iter().find(|flag| shapes_code(flag) && !preprocessed.contains(flag));
        let obstacle = lost.map(|flag| format!("{flag} reaches the compiler only with the preprocessor"));
        RealFlags { flags: source.clone(), obstacle }
    }
}

fn flags_of_compiler_proper(line: &str) -> Option<Vec<String>> {
    let words = shell_words::split(line.strip_prefix(' ')?).ok()?;
    let at = words.iter().position(|word| word == "-cc1" || word.ends_with("/cc1") || word == "cc1")?;
    let flags = words[at..].windows(2).filter(|pair| pair[1].starts_with('-')).map(|pair| match &*pair[0] {
        "-target-feature" => format!("-mno{}", pair[1]),
        _ => pair[1].clone(),
    });
    Some(flags.collect())
}

fn shapes_code(flag: &str) -> bool {
    ["-f", "-m", "-O", "-std"].iter().any(|start| flag.starts_with(start)) && !flag.contains("prefix-map")
}
