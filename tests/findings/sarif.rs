//! The report for code-scanning services.

use crate::{FOUND, MISTAKES, line_of};
use opnew_testkit::{Build, Run, packages, repo, scratch};
use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};

/// The OASIS schema, from a crate that carries a copy.
fn schema() -> PathBuf {
    Run::new(env!("CARGO"))
        .args(["info", "serde-sarif@0.8.0"])
        .dir(std::env::temp_dir())
        .succeeds();
    let home = std::env::var_os("CARGO_HOME")
        .map_or_else(|| std::env::home_dir().unwrap().join(".cargo"), PathBuf::from);
    let registries = fs::read_dir(home.join("registry/src")).unwrap();
    let mut copies = registries
        .map(|registry| registry.unwrap().path().join("serde-sarif-0.8.0/src/schema.json"));
    copies.find(|copy| copy.exists()).unwrap()
}

/// Checks a copy of the mistakes, with `prologue` in front, in a repository of its own.
fn sarif_for(root: &Path, prologue: &str) -> Value {
    let source = root.join("src dir/scene.cpp");
    for folder in [".git", "src dir", "build"] {
        fs::create_dir(root.join(folder)).unwrap();
    }
    fs::write(&source, prologue.to_owned() + &fs::read_to_string(repo(MISTAKES)).unwrap()).unwrap();
    let run = Run::under(
        ["check", "--sarif", "../out.sarif"],
        Build::new(source).flags(["-O0"]).compile(),
    );
    run.args(["twice", "wrong-size", "stale", "invalid", "leak"])
        .dir(root.join("build"))
        .exits(FOUND);
    serde_json::from_slice(&fs::read(root.join("out.sarif")).unwrap()).unwrap()
}

#[test]
fn the_log_is_valid_relative_and_stable() {
    let (first, second) = (scratch(), scratch());
    let (before, after) = (
        sarif_for(first.path(), ""),
        sarif_for(second.path(), "int unrelated() { return 1; }\n\n"),
    );

    let validator = Run::new(packages::require(&["jsonschema"], "python3-jsonschema"));
    let validate = |log: &Path| validator.clone().arg("--instance").arg(log).arg(schema());
    validate(&first.path().join("out.sarif")).succeeds();
    let broken = first.path().join("broken.sarif");
    fs::write(&broken, before.to_string().replace("\"error\"", "\"fatal\"")).unwrap();
    validate(&broken).exits(1);

    let result = &before["runs"][0]["results"][0];
    let place = &result["locations"][0]["physicalLocation"];
    assert_eq!(result["ruleId"], "double-delete");
    assert_eq!(place["artifactLocation"]["uri"], "src%20dir/scene.cpp");
    assert_eq!(place["region"]["startLine"], line_of(MISTAKES, "second delete"));

    let fingerprints = |log: &Value| -> Vec<String> {
        let results = log["runs"][0]["results"].as_array().unwrap();
        results
            .iter()
            .map(|result| result["partialFingerprints"]["opnew/v1"].as_str().unwrap().into())
            .collect()
    };
    assert_eq!(fingerprints(&before), fingerprints(&after));
    assert_eq!(std::collections::HashSet::<String>::from_iter(fingerprints(&before)).len(), 5);
}
