//! What C and C++ promise of an allocator.

use crate::host::{
    Host, cases_in, every_case, every_case_passes, in_c_hosts, in_cxx_hosts, in_hosts, source,
};
use opnew_testkit::Build;

in_c_hosts!(malloc_family, |host| host.passes(cases_in("malloc_family.c")));
in_cxx_hosts!(operators, |host| host.passes(cases_in("operators.cpp")));
in_cxx_hosts!(running_out_of_memory, |host| host.passes(cases_in("failure.cpp")));

in_cxx_hosts!(replaced_operators, |host| {
    for replaced in ["-DPLAIN", "-DALIGNED", "-DARRAY"] {
        host.passes(cases_in("replaced.cpp").flags([replaced]));
    }
});

in_hosts!(replacements_in_a_library, |host| {
    let library = Build::new(source("replacing_library.cpp")).flags(["-DLIBRARY"]).shared();
    let library = library.link_flags(["-Wl,-Bsymbolic-functions"]).compile();
    host.passes(cases_in("replacing_library.cpp").link_flags([library]));
}, preloaded: Host::PRELOADED, not_pie: Host::NOT_PIE);

#[test]
fn operators_that_come_with_an_allocator_or_a_runtime_are_overridden() {
    let operator = "#include <cstdlib>\nvoid* operator new(std::size_t) { std::abort(); }\n";
    for mark in [
        "extern \"C\" void* malloc(size_t) { abort(); }",
        "namespace std { void get_new_handler() {} }",
    ] {
        let library =
            Build::from_text("stock.cpp", &format!("{operator}{mark}\n")).shared().compile();
        let program =
            cases_in("operators.cpp").link_flags(["-Wl,--no-as-needed"]).link_flags([library]);
        every_case_passes(&Host::PRELOADED.run(program));
    }
}

#[test]
fn programs_from_before_glibc_2_26_may_call_cfree() {
    let text = r#"#include <stdlib.h>
        void cfree(void *);
        __asm__(".symver cfree, cfree@GLIBC_2.2.5");
        int main(void) { cfree(malloc(40)); }"#;
    Host::PRELOADED.run(Build::from_text("cfree.c", text)).succeeds();
}

in_c_hosts!(a_program_with_its_own_malloc, |host| {
    host.run(Build::new(source("own_malloc.cpp")).flags(["-fno-builtin"])).succeeds();
});

in_hosts!(a_program_that_wraps_only_malloc_and_free, |host| {
    host.run(Build::new(source("forwarding.c")).flags(["-fno-builtin"])).succeeds();
}, preloaded: Host::PRELOADED, linked: Host::LINKED, archive: Host::ARCHIVE);

in_c_hosts!(misuse_stops_the_program_with_one_line, |host| {
    for outcome in every_case(&host.run(cases_in("misuse.c"))) {
        assert_eq!(outcome.signal(), Some(libc::SIGABRT), "{outcome}");
        assert_eq!(outcome.says("opnew check").stderr.lines().count(), 1, "{outcome}");
    }
});
