//! Programs that bring an allocator of their own, opnew included.

use opnew_testkit::{Build, Link};

use crate::checked::check;
use crate::corpus::{MISTAKES, Needs, buggy_program, program};

#[test]
fn a_program_linked_with_opnew_is_checked_like_any_other() {
    for link in [Link::Shared, Link::Archive] {
        let program = buggy_program().flags(["-O2"]).link(link).compile();
        for mistake in MISTAKES.iter().filter(|mistake| mistake.needs != Needs::Recompiling) {
            let checked = check(mistake.needs.flags(), &program, &[mistake.case]);
            checked.passes_mark(
                &checked.only(mistake.kind)["allocated"],
                mistake.case,
                "@allocated",
            );
        }
    }
}

#[test]
fn a_static_cpp_runtime_is_checked_through_malloc() {
    let program = buggy_program().flags(["-O2"]).link_flags(["-static-libstdc++"]).compile();
    check(&[], &program, &["delete_twice"]).only("double-delete");
    check(&[], &program, &["write_one_past"]).only("overrun");
}

#[test]
fn a_program_with_its_own_malloc_runs_and_is_not_called_clean() {
    let program = Build::new("tests/check/programs/own_malloc.c").flags(["-fno-builtin"]).compile();
    let checked = check(&[], &program, &[]);
    assert_eq!(checked.json["checked"], false, "{checked}");
    assert!(checked.json["warnings"].to_string().contains("malloc"), "{checked}");
}

#[test]
fn deleting_an_object_of_an_arena_is_one_finding() {
    let program = program(&["arena"]).link(Link::Shared).compile();
    check(&[], &program, &["deletes_object_of_arena"]).only("mismatched-delete");
}
