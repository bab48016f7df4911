//! Each step fires, keeps results, and refuses a near twin. The cases are in `transforms/*.c`, as comments:
//!
//! - `fires: RECIPE => TEXT`: every step changes something, the mappings hold the text, and results are gcc's.
//!   With `no TEXT`, they lack it.
//! - `refuses: RECIPE => NAME`: it is illegal, for a dependence on that variable.
//! - `idle: RECIPE`: it finds nothing to do.

mod common;

use common::{EXACT, Outcome, Sandbox, repository};
use nestwise_frontend::{Options, Unit};
use nestwise_transforms::{Analysis, Recipe, Refusal};

fn check(file: &str) {
    let (sandbox, path) = (Sandbox::new(), repository("tests/transforms").join(file));
    let preprocessed = sandbox.command("gcc").arg("-E").arg(&path).succeeds().stdout;
    let unit = Unit::parse(&preprocessed, &Options::default());
    let source = std::fs::read_to_string(&path).unwrap();
    let (mut expectations, mut checked) = (Vec::new(), 0);
    for line in source.lines() {
        expectations.extend(line.strip_prefix("// "));
        let Some((function, _)) = line.strip_prefix("NEST(").and_then(|rest| rest.split_once(')')) else {
            continue;
        };
        let site = unit.sites().iter().find(|site| site.function == function).unwrap();
        let analysis = Analysis::new(site.nest.as_ref().unwrap()).unwrap();
        let case = format!("-DCASE={function}");
        let wanted = sandbox.reference(&path, &[&case]).text();
        for expectation in expectations.drain(..) {
            let (kind, rest) = expectation.split_once(": ").unwrap();
            let (text, detail) = rest.split_once(" => ").unwrap_or((rest, ""));
            let recipe: Recipe = text.parse().unwrap();
            match (kind, analysis.plan(&recipe)) {
                ("refuses", Err(Refusal::Illegal(why))) => {
                    assert!(why.contains(&format!("`{detail}`")), "{function}: {why}")
                }
                ("idle", Ok(plan)) => assert_eq!(*plan.recipe(), Recipe::default(), "{function}"),
                ("fires", Ok(plan)) => {
                    assert_eq!(*plan.recipe(), recipe, "{function}");
                    assert!(
                        match detail.strip_prefix("no ") {
                            Some(absent) => !plan.mappings().contains(absent),
                            None => plan.mappings().contains(detail),
                        },
                        "{function}: {expectation}\n{}",
                        plan.mappings()
                    );
                    let mut run = sandbox.nestwise();
                    run.args([
                        "run",
                        "--eager",
                        "--no-learn",
                        "--threads=3",
                        "--report=report.json",
                        "--recipe",
                        text,
                    ]);
                    assert_eq!(
                        run.arg(&path).args(EXACT).args([&case, "-lm"]).text(),
                        wanted,
                        "{function}: {text}"
                    );
                    let report: serde_json::Value =
                        serde_json::from_slice(&sandbox.read("report.json")).unwrap();
                    let ran =
                        |nest: &serde_json::Value| nest["function"] == function && nest["backend"] != "host";
                    assert!(report["nests"].as_array().unwrap().iter().any(ran), "{function}: {report}");
                }
                (_, outcome) => {
                    panic!("{function}: {expectation}: {:?}", outcome.map(|plan| plan.mappings()))
                }
            }
            checked += 1;
        }
    }
    assert!(checked > 0);
}

#[test]
fn steps_that_reorder() {
    check("order.c");
}

#[test]
fn steps_that_change_storage() {
    check("storage.c");
}

#[test]
fn reductions_and_edges() {
    check("reductions.c");
}

#[test]
fn loops_that_only_spell_a_nest() {
    check("spelling.c");
}

#[test]
fn every_starting_point_parses_and_prints_back() {
    let recipes = Recipe::starting_points();
    assert!(recipes.len() > 20);
    for recipe in recipes {
        assert_eq!(recipe.to_string().parse(), Ok(recipe));
    }
}

#[test]
fn an_ill_formed_nest_is_not_analysed() {
    let source = b"void f(int n, float *x) { for (int i = 0; i < n; i++) x[i] = 1; }";
    let mut nest = Unit::parse(source, &Options::default()).sites()[0].nest.clone().unwrap();
    assert!(Analysis::new(&nest).is_ok());
    nest.params.clear();
    assert!(matches!(Analysis::new(&nest), Err(Refusal::Internal(_))));
}

#[test]
fn a_long_loop_of_constant_length_is_scheduled_as_one_of_any_length() {
    let mappings = |steps: &str| {
        let source = format!(
            "void f(int n, double x[5], double v[5]) {{ for (int t = 0; t < {steps}; t++) {{
                for (int i = 0; i < 5; i++) for (int j = i + 1; j < 5; j++) v[i] -= x[j], v[j] += x[i];
                for (int i = 0; i < 5; i++) x[i] += v[i]; }} }}"
        );
        let unit = Unit::parse(source.as_bytes(), &Options::default());
        let analysis = Analysis::new(unit.sites()[0].nest.as_ref().unwrap()).unwrap();
        let text = analysis.plan(&"schedule".parse().unwrap()).unwrap().mappings();
        text.lines().filter(|line| line.contains("->")).map(String::from).collect::<Vec<_>>()
    };
    assert_eq!(mappings("5000000"), mappings("n"));
}
