//! Files that are no profile, or no longer one.

use crate::support::{Stored, report};
use opnew_testkit::{opnew, repo};
use std::fs;

#[test]
fn each_kind_of_bad_file_gets_its_own_error() {
    let good = fs::read(repo("tests/profile/fixtures/version-1.opnew")).unwrap();
    let changed =
        |at: usize, bytes: &[u8]| [&good[..at], bytes, &good[at + bytes.len()..]].concat();
    let stored = Stored::new();
    let cases = [
        (Vec::new(), "is empty"),
        (good[..5].to_vec(), "truncated"),
        (good[..good.len() - 1].to_vec(), "truncated"),
        (changed(16, &[0xff; 8]), "truncated"),
        (b"{\"version\": 1}".to_vec(), "not a profile"),
        (changed(8, &[2]), "version 2"),
        (changed(100, &[!good[100]]), "checksum"),
        (good.repeat(2), "name each file"),
    ];
    let earlier = stored.path("earlier.json");
    fs::write(&earlier, "kept").unwrap();
    for (bytes, cause) in cases {
        fs::write(&stored.file, bytes).unwrap();
        stored.report().arg("--json").arg(&earlier).exits(2).says("run.opnew").says(cause);
    }
    assert_eq!(fs::read(earlier).unwrap(), b"kept");
    for endless_or_large in ["/dev/zero".into(), opnew(), stored.folder.path().to_owned()] {
        report(&endless_or_large).exits(2).says("not a profile");
    }
    report(&stored.path("missing")).exits(2).says("No such file");
}

#[test]
fn an_input_is_never_overwritten() {
    let stored = Stored::new();
    fs::copy(repo("tests/profile/fixtures/version-1.opnew"), &stored.file).unwrap();
    stored.report().arg("--json").arg(&stored.file).exits(2).says("also an input");
    stored.report().succeeds();
}
