//! The cache into which a command that stands alone unpacks its libraries.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::path::Path;

use crate::tree::loaded_library;
use opnew_testkit::{Run, opnew, packages, sandbox, scratch};

fn with_cache(cache: &Path) -> Run {
    Run::new(opnew()).env("OPNEW_CACHE_DIR", cache)
}

fn is_refused(opnew: Run, cause: &str) {
    opnew.args(["run", "--", "true"]).exits(2).says(cause).says("set OPNEW_CACHE_DIR to");
}

fn open_to_all(path: &Path) {
    fs::set_permissions(path, Permissions::from_mode(0o777)).unwrap();
}

#[test]
fn a_hundred_first_runs_at_once_all_get_the_library() {
    let dir = scratch();
    let cache = dir.path().join("not/yet/made");
    let start = std::sync::Barrier::new(100);
    std::thread::scope(|scope| {
        for _ in 0..100 {
            scope.spawn(|| {
                start.wait();
                let outcome = with_cache(&cache).args(["run", "--stats", "--", "ls"]).succeeds();
                assert!(
                    outcome.stat("allocations") > 0 && !outcome.stderr.contains("LD_PRELOAD"),
                    "{outcome}"
                );
            });
        }
    });
    let library = loaded_library(with_cache(&cache));
    assert_eq!(
        fs::read_dir(library.parent().unwrap()).unwrap().count(),
        1,
        "drafts are left behind"
    );
}

#[test]
fn the_library_is_unpacked_once_and_stays_readable_after_privileges_are_dropped() {
    let dir = scratch();
    let opnew = with_cache(&dir.path().join("cache")).wrapped_in(&sandbox::after("umask 077"));
    let library = loaded_library(opnew.clone());
    let first = library.metadata().unwrap();
    assert_eq!(loaded_library(opnew).metadata().unwrap().ino(), first.ino());
    assert!(
        library.ancestors().take(3).all(|path| path.metadata().unwrap().mode() & 0o006 == 0o004)
    );
}

#[test]
fn a_damaged_or_exposed_library_is_replaced() {
    let dir = scratch();
    let library = loaded_library(with_cache(dir.path()));
    let contents = fs::read(&library).unwrap();
    let cut_short = |path: &Path| fs::write(path, "\x7fELF").unwrap();
    let link_elsewhere = |path: &Path| {
        fs::rename(path, path.with_extension("moved")).unwrap();
        symlink(path.with_extension("moved"), path).unwrap();
    };
    for spoil in [cut_short, open_to_all, link_elsewhere] {
        spoil(&library);
        assert_eq!(loaded_library(with_cache(dir.path())), library);
        assert!(fs::read(&library).unwrap() == contents);
        assert_eq!(library.symlink_metadata().unwrap().mode() & 0o777, 0o644);
    }
}

#[test]
fn no_folder_that_another_user_could_change_is_used() {
    const NOBODY: u32 = 65534;
    for folders_up in 1..=3 {
        let dir = scratch();
        let opnew = with_cache(&dir.path().join("cache"));
        let library = loaded_library(opnew.clone());
        let folder = library.ancestors().nth(folders_up).unwrap();
        open_to_all(folder);
        is_refused(opnew.clone(), &format!("other users can write to {}\n", folder.display()));
        if packages::is_root() {
            chown(folder, Some(NOBODY), None).unwrap();
            is_refused(opnew, &format!("{} belongs to another user", folder.display()));
        }
    }
}

#[test]
fn a_chosen_cache_that_cannot_be_used_is_named_with_the_cause_and_a_remedy() {
    let dir = scratch();
    is_refused(with_cache("/dev/null/cache".as_ref()), "not a directory");
    is_refused(with_cache(&dir.path().join("a b")), "a space");
    for (options, cause) in [("ro", "Read-only"), ("noexec", "noexec"), ("size=4k", "No space")] {
        let Some(mount) = sandbox::with_empty_mount(&dir, options) else { return };
        is_refused(with_cache(&dir.path().join("cache")).wrapped_in(&mount), cause);
    }
}

#[test]
fn a_usual_place_that_cannot_be_used_is_passed_over() {
    let dir = scratch();
    let opnew = Run::new(opnew()).env("XDG_CACHE_HOME", dir.path());
    assert!(loaded_library(opnew.clone()).starts_with(&dir));
    open_to_all(dir.path());
    assert!(!loaded_library(opnew).starts_with(&dir));
}
