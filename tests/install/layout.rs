//! `opnew install`.

use std::fs;
use std::os::unix::fs::MetadataExt;

use crate::tree::{Tree, every_subcommand_works, install, loaded_library};
use opnew_testkit::{Run, sandbox, scratch};

#[test]
fn everything_is_laid_out_for_all_users_whatever_the_umask() {
    let dir = scratch();
    install(dir.path()).wrapped_in(&sandbox::after("umask 077")).succeeds();
    let mode = |name: &str| dir.path().join(name).metadata().expect(name).mode() & 0o777;
    for name in ["bin/opnew", "bin/opnew-valgrind", "lib", "lib/cmake/opnew"] {
        assert_eq!(mode(name), 0o755, "{name}");
    }
    for name in
        ["lib/libopnew.so", "lib/libopnew.a", "lib/pkgconfig/opnew.pc", "include/opnew/opnew.hpp"]
    {
        assert_eq!(mode(name), 0o644, "{name}");
    }
}

#[test]
fn a_moved_tree_runs_every_subcommand() {
    let tree = Tree::moved_to("with spaces: and a colon");
    every_subcommand_works(&tree.opnew());
    let valgrind = Run::new(tree.prefix.join("bin/opnew-valgrind"));
    valgrind.arg("true").succeeds().says("ERROR SUMMARY: 0 errors");
}

#[test]
fn an_installed_command_loads_its_own_library_and_needs_no_cache() {
    let tree = Tree::moved_to("moved");
    let opnew = tree.opnew().env("OPNEW_CACHE_DIR", "/dev/null");
    assert_eq!(loaded_library(opnew), tree.prefix.join("lib/libopnew.so"));
}

#[test]
fn a_library_of_another_release_is_not_loaded() {
    let tree = Tree::moved_to("moved");
    fs::write(tree.prefix.join("lib/libopnew.so"), "an older release").unwrap();
    assert!(!loaded_library(tree.opnew()).starts_with(&tree.prefix));
}

#[test]
fn the_command_can_install_over_itself() {
    let tree = Tree::moved_to("moved");
    tree.opnew().args(["install", "--prefix"]).arg(&tree.prefix).succeeds();
    assert!(loaded_library(tree.opnew()).starts_with(&tree.prefix));
}

#[test]
fn a_prefix_that_cannot_be_used_is_named_with_the_cause_and_a_remedy() {
    install("/dev/null/prefix".as_ref()).exits(2).says("/dev/null/prefix").says("not a directory");
    let dir = scratch();
    for (options, cause) in [("ro", "Read-only"), ("noexec", "noexec"), ("size=4k", "No space")] {
        let Some(mount) = sandbox::with_empty_mount(&dir, options) else { return };
        install(dir.path()).wrapped_in(&mount).exits(2).says(cause).says("choose a prefix");
    }
}

#[test]
fn the_manuals_follow_the_command_s_definition() {
    let tree = Tree::moved_to("moved");
    for (file, text) in [
        ("man/man1/opnew.1", r"opnew\-install(1)"),
        ("man/man1/opnew-run.1", r"\-\-zero\-on\-free"),
        ("zsh/site-functions/_opnew", "--zero-on-free"),
        ("fish/vendor_completions.d/opnew.fish", "-l zero-on-free"),
    ] {
        assert!(
            fs::read_to_string(tree.prefix.join("share").join(file)).unwrap().contains(text),
            "{file}"
        );
    }
    let press_tab =
        "source share/bash-completion/completions/opnew; COMP_WORDS=(opnew run --ze); COMP_CWORD=2
        _opnew opnew --ze run; echo $COMPREPLY";
    assert_eq!(
        Run::new("bash").args(["-c", press_tab]).dir(&tree.prefix).succeeds().stdout,
        "--zero-on-free\n"
    );
}
