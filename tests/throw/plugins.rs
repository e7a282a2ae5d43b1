//! Libraries that are opened, closed and replaced while the program runs.

use crate::compare::{agrees_preloaded, assert_all_fast, build, source};
use opnew_testkit::{Build, Run, Toolchain, packages};
use std::path::PathBuf;

pub fn plugin(toolchain: Toolchain) -> Build {
    let cleanup = Build::new(source("c_cleanup.c")).flags(["-fexceptions"]).shared().compile();
    build("plugin.cpp", toolchain).shared().link_flags([cleanup])
}

fn replaced_plugins_are_not_confused(toolchain: Toolchain, build_id: impl Fn(usize) -> String) {
    let variant = |number: usize| -> PathBuf {
        let build_id = format!("-Wl,--build-id={}", build_id(number));
        plugin(toolchain).flags([format!("-DVARIANT={number}")]).link_flags([build_id]).compile()
    };
    let host = Run::new(build("reloading.cpp", toolchain).compile());
    for closer in ["closed_by_the_host", "closed_behind_our_back"] {
        let run = host.clone().arg(closer).args([3, 0, 1, 2].map(variant));
        let outcome = agrees_preloaded(&run);
        assert!(outcome.stdout.contains("same address"), "nothing was replaced: {outcome}");
        assert_all_fast(&outcome);
    }
}

#[test]
fn a_plugin_is_replaced_at_the_same_address() {
    for toolchain in Toolchain::RUNTIMES {
        replaced_plugins_are_not_confused(toolchain, |_| "sha1".into());
    }
}

#[test]
fn build_ids_may_differ_only_in_their_last_byte() {
    for digits in [40, 80] {
        replaced_plugins_are_not_confused(Toolchain::Gcc, |number| format!("0x{number:0digits$}"));
    }
}

#[test]
fn a_plugin_with_no_build_id_is_replaced_at_the_same_address() {
    for toolchain in Toolchain::RUNTIMES {
        replaced_plugins_are_not_confused(toolchain, |_| "none".into());
    }
}

#[test]
fn runtimes_that_come_late_each_keep_their_own_unwinder() {
    let host = Run::new(Build::new(source("c_host.c")).compile());
    let [gnu, llvm] = Toolchain::RUNTIMES.map(|toolchain| plugin(toolchain).compile());
    for (function, plugins) in [
        ("through_a_c_library", &[&gnu][..]),
        ("through_a_c_library", &[&llvm]),
        ("through_a_signal_frame", &[&gnu, &llvm]),
    ] {
        let outcome = agrees_preloaded(&host.clone().arg(function).args(plugins));
        let counts = ["throws_fast", "throws_fallback"].map(|name| outcome.stat(name));
        assert_eq!(counts, [2 * plugins.len() as u64; 2], "{outcome}");
    }
}

#[test]
fn python_extensions_throw_fast() {
    let script = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).fail_and_catch()";
    let python = Run::new(packages::require(&["python3"], "python3")).args(["-c", script]);
    assert_all_fast(&agrees_preloaded(&python.arg(plugin(Toolchain::Gcc).compile())));
}
