//! Which C is modelled. In `modelling/*.c` a comment speaks of the last outermost nest in the next function:
//!
//! - `depth N`: it is modelled whole, and runs optimized.
//! - `statements N`: the same, and its model has so many statements.
//! - `declined: TEXT`: it is declined, with that text in the reason.

mod common;

use common::{EXACT, Outcome, Sandbox, repository};
use serde_json::Value;

/// Each expectation with its function.
fn expectations(source: &str) -> Vec<(&str, &str)> {
    let lines: Vec<&str> = source.lines().collect();
    let pair = |at: usize| {
        let next = lines.get(at + 1)?;
        let name = next.strip_prefix("CASE(").or(next.split(" void ").nth(1))?;
        Some((lines[at].strip_prefix("// ")?, name.split(['(', ')']).next()?))
    };
    (0..lines.len()).filter_map(pair).collect()
}

fn nests_in<'a>(all: &'a Value, function: &str) -> impl Iterator<Item = &'a Value> {
    all["nests"].as_array().unwrap().iter().filter(move |nest| nest["function"] == function)
}

fn check(file: &str) {
    let (sandbox, path) = (Sandbox::new(), repository("tests/modelling").join(file));
    let nestwise = |words: &[&str]| {
        let mut command = sandbox.nestwise();
        command.args(words).arg(&path).args(EXACT).args(["-fopenmp", "-lm"]).env("NESTWISE_EAGER", "1");
        command
    };
    let wanted = sandbox.reference(&path, &["-fopenmp"]).text();
    assert_eq!(nestwise(&["run", "--report=report.json"]).text(), wanted);
    nestwise(&["cc", "-o", "built"]).succeeds();
    assert_eq!(sandbox.command(sandbox.path("built")).text(), wanted);

    let explained = nestwise(&["explain", "--json", "--emit=ir"]).json();
    let report: Value = serde_json::from_slice(&sandbox.read("report.json")).unwrap();
    let source = std::fs::read_to_string(&path).unwrap();
    assert!(!expectations(&source).is_empty());
    for (expectation, function) in expectations(&source) {
        let nest = nests_in(&explained, function).last().unwrap_or_else(|| panic!("no nest in {function}"));
        if let Some(text) = expectation.strip_prefix("declined: ") {
            assert!(
                nest["status"] == "declined" && nest["reason"].as_str().unwrap().contains(text),
                "{nest}"
            );
        } else {
            let statements = nest["emitted"].as_str().unwrap().matches(" line ").count();
            let facts = [format!("depth {}", nest["depth"]), format!("statements {statements}")];
            assert!(facts.contains(&expectation.to_owned()), "{expectation}: {nest}");
            let ran = nests_in(&report, function).last().unwrap_or_else(|| panic!("{nest}"));
            assert!(
                ran["backend"] != "host" && ran["entries"].as_u64() > ran["guard_failures"].as_u64(),
                "{ran}"
            );
        }
    }
}

#[test]
fn ordinary_c_is_modelled_and_keeps_its_results() {
    check("modelled.c");
}

#[test]
fn the_rest_is_declined_with_its_reason() {
    check("declined.c");
}

#[test]
fn a_loop_is_rolled_up_where_its_statements_are_copies() {
    check("unrolled.c");
}

#[test]
fn an_idiom_is_modelled_however_it_is_spelled() {
    check("spellings.c");
}
