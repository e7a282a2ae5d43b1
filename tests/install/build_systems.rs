//! A project finds an installed tree through CMake, Meson or plain pkg-config.

use std::path::Path;

use crate::tree::Tree;
use opnew_testkit::{Build, Run, packages, repo};

const PROJECT: &str = "tests/install/project";

fn runs_on_opnew(program: &Path) {
    let outcome = Run::new(program).env("OPNEW_STATS", "1").succeeds();
    assert!(outcome.stat("allocations") > 0, "{outcome}");
    let throws = program.file_name().unwrap().as_encoded_bytes().starts_with(b"pooled");
    assert_eq!(outcome.stat("throws_fast"), u64::from(throws), "{outcome}");
}

fn builds_programs_that_run_on_opnew(build: &Path, kinds: &[&str]) {
    Run::new(packages::require(&["ninja"], "ninja-build")).dir(build).succeeds();
    for kind in kinds {
        runs_on_opnew(&build.join(format!("indirect-{kind}")));
        runs_on_opnew(&build.join(format!("pooled-{kind}")));
    }
}

fn configure_with_cmake(tree: &Tree, version: &str) -> Run {
    Run::new(packages::require(&["cmake"], "cmake"))
        .args(["-GNinja", "-Bbuild", &format!("-DWANTED_VERSION={version}")])
        .arg(repo(PROJECT))
        .env("CMAKE_PREFIX_PATH", &tree.prefix)
        .dir(&tree.scratch)
}

#[test]
fn cmake_targets_carry_every_flag() {
    let tree = Tree::moved_to("a prefix with spaces");
    configure_with_cmake(&tree, env!("CARGO_PKG_VERSION")).succeeds();
    builds_programs_that_run_on_opnew(
        &tree.scratch.path().join("build"),
        &["shared", "archive", "static"],
    );
}

#[test]
fn cmake_refuses_a_request_for_a_later_version() {
    configure_with_cmake(&Tree::moved_to("moved"), "99").exits(1).says(env!("CARGO_PKG_VERSION"));
}

#[test]
fn meson_finds_both_libraries() {
    let tree = Tree::moved_to("moved");
    let build = tree.scratch.path().join("build");
    let meson = Run::new(packages::require(&["meson"], "meson"))
        .arg("setup")
        .args([&build, &repo(PROJECT)]);
    meson.env("PKG_CONFIG_PATH", tree.prefix.join("lib/pkgconfig")).succeeds();
    builds_programs_that_run_on_opnew(&build, &["shared", "archive"]);
}

#[test]
fn pkg_config_flags_take_effect_under_as_needed() {
    let tree = Tree::moved_to("moved");
    let pkg_config = Run::new(packages::require(&["pkg-config"], "pkg-config"))
        .env("PKG_CONFIG_PATH", tree.prefix.join("lib/pkgconfig"));
    for (query, linkage) in
        [("opnew", "-pie"), ("opnew-static", "-pie"), ("--static opnew", "-static")]
    {
        let flags = pkg_config.clone().arg("--libs").args(query.split(' ')).succeeds().stdout;
        for source in ["indirect.c", "pooled.cpp"] {
            let program =
                Build::new(format!("{PROJECT}/{source}")).link_flags(["-Wl,--as-needed", linkage]);
            runs_on_opnew(&program.link_flags(flags.split_whitespace()).compile());
        }
    }
}
