//! `nestwise kb` from the command line.

mod common;

use common::{Outcome, Sandbox};
use nestwise_features::{Feature, Features};
use nestwise_kb::{Backend, Conditions, Instance, Origin, Store, Subject};

const HOSTILE: &str = "<img src=x onerror=\"alert(1)\">&";

/// A home that knows three outcomes of one nest.
fn experienced(program: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let features =
        Feature::ALL.iter().fold(Features::default(), |features, &feature| features.with(feature, 999));
    let subject = Subject { nest: 1, features, program: program.into(), ..Subject::default() };
    let conditions = Conditions::here(2, Backend::Wide, 1);
    let outcomes =
        [(None, 1.0), ("tile(32, 32, 0, 0)".parse().ok(), 0.25), ("tile(8, 8, 0, 0)".parse().ok(), 0.5)];
    let instances = outcomes
        .map(|(recipe, seconds)| Instance::new(&subject, &conditions, Origin::Tune, recipe, seconds, 1e6));
    Store::at(sandbox.path("home")).append(&instances).unwrap();
    sandbox
}

fn local_instances(sandbox: &Sandbox) -> u64 {
    sandbox.nestwise().args(["kb", "stats", "--json"]).json()["local"].as_u64().unwrap()
}

#[test]
fn stats_and_show_give_categories_with_their_areas_and_significance() {
    let sandbox = experienced("solver");
    let stats = sandbox.nestwise().args(["kb", "stats", "--json"]).json();
    assert_eq!(stats["instances"], stats["built_in"].as_u64().unwrap() + 3);
    let category = stats["categories"]
        .as_array()
        .unwrap()
        .iter()
        .find(|category| category["programs"][0] == "solver")
        .unwrap();
    assert_eq!(
        (&category["areas"][0]["name"], &category["features"]["depth"]),
        (&"tile".into(), &"6+".into())
    );
    assert!((category["areas"][0]["significance"].as_f64().unwrap() - 3.0).abs() < 1e-9);

    let id = category["id"].as_str().unwrap();
    assert!(sandbox.nestwise().args(["kb", "stats"]).text().contains(id));
    let shown = sandbox.nestwise().args(["kb", "show", id]).text();
    assert!(shown.contains("4.00x") && shown.contains("tile(32, 32, 0, 0)"), "{shown}");
    assert!(sandbox.nestwise().args(["kb", "show", "nobody"]).fails().contains("`nobody`"));
}

#[test]
fn names_stay_text_on_the_page() {
    let sandbox = experienced(HOSTILE);
    sandbox.nestwise().args(["kb", "stats", "--html", "page.html"]).succeeds();
    let page = String::from_utf8(sandbox.read("page.html")).unwrap();
    assert!(page.contains("&lt;img src=x onerror=&quot;") && page.contains("<polyline"));
    assert!(["<img", "<script", "://"].iter().all(|text| !page.contains(text)));
}

#[test]
fn knowledge_travels_and_bad_files_are_refused() {
    let (here, there) = (experienced("solver"), Sandbox::new());
    here.nestwise().args(["kb", "export", "shared.nwkb"]).succeeds();
    let exported = here.read("shared.nwkb");
    there.write("whole.nwkb", &exported);
    there.write("half.nwkb", &exported[..exported.len() / 2]);
    let refusal = there.nestwise().args(["kb", "import", "whole.nwkb", "half.nwkb"]).fails();
    assert!(refusal.contains("half.nwkb: the file is truncated"), "{refusal}");
    assert!(
        there.nestwise().args(["kb", "import", "absent.nwkb"]).fails().contains("absent.nwkb: No such file")
    );
    for expected in ["imported 3 ", "imported 0 "] {
        assert!(there.nestwise().args(["kb", "import", "whole.nwkb"]).text().starts_with(expected));
    }
    assert_eq!(local_instances(&there), 3);
}

#[test]
fn export_does_not_overwrite_another_kind_of_file() {
    let sandbox = experienced("solver");
    sandbox.write("solver.c", "int main(void) {}");
    assert!(sandbox.nestwise().args(["kb", "export", "solver.c"]).fails().contains("not a knowledge file"));
    assert_eq!(sandbox.read("solver.c"), b"int main(void) {}");
}

#[test]
fn check_repairs_and_prune_bounds() {
    let sandbox = experienced("solver");
    sandbox.write("home/kb/journal", [sandbox.read("home/kb/journal"), b"rubbish".into()].concat());
    assert!(sandbox.nestwise().args(["kb", "prune"]).fails().contains("kb check"));
    assert!(sandbox.nestwise().args(["kb", "check"]).text().contains("dropping 7 unreadable bytes"));
    assert!(sandbox.nestwise().args(["kb", "prune", "--keep", "2"]).text().contains("removed 1"));
    assert_eq!(local_instances(&sandbox), 2);
}

#[test]
fn fitted_coefficients_decide_and_travel_in_an_export() {
    let sandbox = Sandbox::new();
    sandbox
        .write("scale.c", "void f(int n, float *a) { for (int i = 0; i < n; i++) a[i] = a[i] * a[i] + 1; }");
    let explain = |home: &str| {
        let mut command = sandbox.nestwise();
        command.args(["explain", "--json", "scale.c", "-O2"]).env("NESTWISE_HOME", sandbox.path(home));
        command
    };
    let status = |command: &mut std::process::Command| command.json()["nests"][0]["status"].clone();
    assert_eq!(status(&mut explain("other")), "optimized");

    sandbox.write("home/kb/coefficients.json", r#"{"vector width": 500}"#);
    assert_eq!(status(&mut explain("home")), "kept");
    sandbox.nestwise().args(["kb", "export", "--built-in", "team.nwkb"]).succeeds();
    assert_eq!(status(explain("other").env("NESTWISE_KB", "team.nwkb")), "kept");
    sandbox.nestwise().args(["kb", "prune", "--keep", "0"]).succeeds();
    assert_eq!(status(&mut explain("home")), "optimized");
}
