//! The ways to get opnew without keeping a checkout.
//!
//! The ignored tests each build the whole project again: run them with `scripts/test --test install -- --ignored`.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::tree::{every_subcommand_works, loaded_library};
use opnew_testkit::{Run, opnew, packages, repo, scratch};

const BUILD_LIMIT: Duration = Duration::from_secs(3600);

fn package(kind: &str, dist: &Path) -> Run {
    Run::new(repo("scripts/package")).arg(kind).arg(dist).limit(BUILD_LIMIT)
}

fn unpack_tarball(package: &Run, dir: &Path) -> PathBuf {
    let tarball = package.succeeds().stdout;
    Run::new("tar").args(["--strip-components=1", "-xf", tarball.trim_end()]).dir(dir).succeeds();
    dir.join("bin/opnew")
}

#[test]
fn the_tarball_holds_a_whole_installation() {
    let dir = scratch();
    let command =
        unpack_tarball(&package("tarball", dir.path()).env("OPNEW_COMMAND", opnew()), dir.path());
    every_subcommand_works(&Run::new(command));
}

#[test]
fn the_debian_package_holds_a_whole_installation() {
    let Some(dpkg_deb) = packages::find(&["dpkg-deb"]).map(Run::new) else {
        return eprintln!("skipped: this system does not use Debian packages");
    };
    let dir = scratch();
    let deb = package("deb", dir.path()).env("OPNEW_COMMAND", opnew()).succeeds().stdout;
    let control = dpkg_deb.clone().args(["--field", deb.trim_end()]).succeeds().stdout;
    assert!(control.contains("Depends: libc6 (>= 2.") && !control.contains("@V"), "{control}");
    dpkg_deb.args(["--extract", deb.trim_end(), "root"]).dir(&dir).succeeds();
    let command = Run::new(dir.path().join("root/usr/bin/opnew"));
    assert!(loaded_library(command.clone()).ends_with("root/usr/lib/libopnew.so"));
    every_subcommand_works(&command);
}

#[test]
#[ignore = "builds the project again"]
fn the_tarball_runs_on_glibc_2_28() {
    let dir = scratch();
    let target = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let command =
        unpack_tarball(&package("tarball", dir.path()).env("CARGO_TARGET_DIR", target), dir.path());
    every_subcommand_works(&Run::new(&command));

    let conda = target.join("portable/glibc-2.28");
    let old_libc = conda.join("x86_64-conda-linux-gnu/sysroot/lib64");
    let search = std::env::join_paths([&old_libc, &conda.join("lib")]).unwrap();
    let old_loader =
        Run::new(old_libc.join("ld-linux-x86-64.so.2")).arg("--library-path").arg(search);
    for library in ["libopnew.so", "libopnew-check.so", "libopnew-profile.so"] {
        let run = old_loader.clone().arg(&command).arg("--version").env("LD_BIND_NOW", "1");
        let outcome = run.env("LD_PRELOAD", dir.path().join("lib").join(library)).succeeds();
        assert!(
            outcome.stdout.starts_with("opnew") && !outcome.stderr.contains("LD_PRELOAD"),
            "{outcome}"
        );
    }
}

#[test]
#[ignore = "builds the project again"]
fn cargo_install_works_and_needs_no_checkout_afterwards() {
    let dir = scratch();
    let [checkout, target] = ["checkout", "target"].map(|name| dir.path().join(name));
    Run::new("git").arg("clone").args([&repo(""), &checkout]).succeeds();
    let commands = [("git", "file://"), ("path", "")].map(|(source, scheme)| {
        Run::new(env!("CARGO"))
            .args([
                "install",
                "--root",
                source,
                &format!("--{source}={scheme}{}", checkout.display()),
            ])
            .env("CARGO_TARGET_DIR", &target)
            .dir(&dir)
            .limit(BUILD_LIMIT)
            .succeeds();
        Run::new(dir.path().join(source).join("bin/opnew"))
    });
    for leftover in [checkout, target] {
        fs::remove_dir_all(leftover).unwrap();
    }
    commands.iter().for_each(every_subcommand_works);
}
