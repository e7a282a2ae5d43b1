//! Living through all that a process does: starting, forking, loading and ending.

use crate::host::{Host, cases_in, every_case_passes, in_c_hosts, in_hosts, source};
use opnew_testkit::{Build, Run, Toolchain, built, sandbox};

in_c_hosts!(start_and_end, |host| host.passes(cases_in("lifetime.c")));

in_hosts!(forking, |host| host.passes(cases_in("processes.c")),
    preloaded: Host::PRELOADED,
    fully_static: Host::FULLY_STATIC,
);

in_hosts!(plugins, |host| {
    for toolchain in Toolchain::RUNTIMES {
        let plugin = Build::new(source("plugin.cpp")).toolchain(toolchain).shared().compile();
        every_case_passes(&host.run(cases_in("loading.c")).env("PLUGIN", plugin));
    }
}, preloaded: Host::PRELOADED, linked: Host::LINKED, archive: Host::ARCHIVE);

in_hosts!(forking_while_the_loader_is_locked, |host| host.passes(cases_in("loader_lock.cpp")),
    preloaded: Host::PRELOADED,
    not_pie: Host::NOT_PIE,
    archive: Host::ARCHIVE,
);

#[test]
fn new_fails_under_two_runtimes_at_once() {
    let plugin =
        |toolchain| Build::new(source("plugin.cpp")).toolchain(toolchain).shared().compile();
    let host = Host::PRELOADED.run(Build::new(source("two_runtimes.c")));
    host.args(Toolchain::RUNTIMES.map(plugin)).succeeds();
}

#[test]
fn new_fails_in_a_plug_in_while_the_one_that_brought_it_is_unloaded() {
    let inner = Build::new(source("plugin.cpp")).shared().compile();
    let outer = Build::from_text("outer.c", "int nothing;\n").shared();
    let outer = outer.link_flags(["-Wl,--no-as-needed"]).link_flags([&inner]).compile();
    let host = Build::new(source("unloaded_meanwhile.c")).link_flags(["-rdynamic"]);
    Host::PRELOADED.run(host).args([outer, inner]).succeeds();
}

#[test]
fn the_library_may_be_loaded_late_and_unloaded() {
    let program = Build::new(source("unloading.c")).compile();
    let outcome = Run::new(program).arg(built("libopnew.so")).env("OPNEW_STATS", "1").succeeds();
    assert!(outcome.stat("allocations") > 0);
}

#[test]
fn proc_need_not_be_mounted() {
    let Some(without_proc) = sandbox::with_empty_mount("/proc", "ro") else { return };
    every_case_passes(&Host::PRELOADED.run(cases_in("plain.c")).wrapped_in(&without_proc));
    every_case_passes(
        &Run::under(["run"], cases_in("plain.c").compile()).wrapped_in(&without_proc),
    );
}
