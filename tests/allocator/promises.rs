//! What C and C++ promise of an allocator.

use crate::host::{Host, cases_in, every_case, in_c_hosts, in_cxx_hosts, source};
use opnew_testkit::Build;

in_c_hosts!(malloc_family, |host| host.passes(cases_in("malloc_family.c")));
in_cxx_hosts!(operators, |host| host.passes(cases_in("operators.cpp")));
in_cxx_hosts!(running_out_of_memory, |host| host.passes(cases_in("failure.cpp")));

in_cxx_hosts!(replaced_operators, |host| {
    for replaced in ["-DPLAIN", "-DALIGNED", "-DARRAY"] {
        host.passes(cases_in("replaced.cpp").flags([replaced]));
    }
});

in_c_hosts!(a_program_with_its_own_malloc, |host| {
    host.run(Build::new(source("own_malloc.cpp")).flags(["-fno-builtin"])).succeeds();
});

in_c_hosts!(misuse_stops_the_program_with_one_line, |host| {
    for outcome in every_case(&host.run(cases_in("misuse.c"))) {
        assert_eq!(outcome.signal(), Some(libc::SIGABRT), "{outcome}");
        assert_eq!(outcome.says("opnew check").stderr.lines().count(), 1, "{outcome}");
    }
});
