//! The buggy programs, and what is wrong with each. The benchmark runs the other tools on them too.

use opnew_testkit::Build;

/// The least that `opnew check` needs in order to find a mistake.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Needs {
    Nothing,
    Guard,
    GuardBefore,
    /// No run finds it.
    Recompiling,
}

impl Needs {
    pub fn flags(self) -> &'static [&'static str] {
        match self {
            Self::Nothing | Self::Recompiling => &[],
            Self::Guard => &["--guard"],
            Self::GuardBefore => &["--guard=before"],
        }
    }
}

pub struct Mistake {
    pub case: &'static str,
    pub kind: &'static str,
    /// `None` where it depends on the C++ library.
    pub bytes: Option<u64>,
    pub needs: Needs,
}

/// The program that holds the cases in `files`.
pub fn program(files: &[&str]) -> Build {
    let path = |file: &str| format!("tests/check/programs/{file}.cpp");
    let build = Build::new(path("main")).flags(["-fsized-deallocation"]);
    files.iter().map(|file| path(file)).fold(build, Build::source)
}

pub fn buggy_program() -> Build {
    program(&["releases", "accesses", "leaks"])
}

const fn mistake(case: &'static str, kind: &'static str, bytes: u64) -> Mistake {
    Mistake { case, kind, bytes: Some(bytes), needs: Needs::Nothing }
}

const fn needing(needs: Needs, case: &'static str, kind: &'static str, bytes: u64) -> Mistake {
    Mistake { needs, ..mistake(case, kind, bytes) }
}

const fn library_leak(case: &'static str) -> Mistake {
    Mistake { bytes: None, ..mistake(case, "leak", 0) }
}

pub const MISTAKES: &[Mistake] = &[
    mistake("new_then_free", "mismatched-delete", 4),
    mistake("new_then_delete_array", "mismatched-delete", 4),
    mistake("new_then_realloc", "mismatched-delete", 4),
    mistake("array_then_delete", "mismatched-delete", 40),
    mistake("array_then_free", "mismatched-delete", 10),
    mistake("malloc_then_delete", "mismatched-delete", 4),
    mistake("malloc_then_delete_array", "mismatched-delete", 48),
    mistake("cookie_then_delete", "mismatched-delete", 80),
    mistake("cookie_then_free", "mismatched-delete", 80),
    mistake("wide_cookie_then_delete", "mismatched-delete", 192),
    mistake("object_then_delete_array", "mismatched-delete", 24),
    mistake("empty_object_then_delete_array", "mismatched-delete", 1),
    mistake("wide_object_then_delete_array", "mismatched-delete", 64),
    mistake("delete_through_base", "wrong-size-delete", 40),
    mistake("aligned_new_then_plain_delete", "wrong-size-delete", 64),
    mistake("delete_twice", "double-delete", 8),
    mistake("delete_array_twice", "double-delete", 80),
    mistake("delete_wide_array_twice", "double-delete", 192),
    mistake("free_twice_much_later", "double-delete", 100),
    mistake("free_large_twice", "double-delete", 1 << 20),
    mistake("free_after_realloc", "double-delete", 10),
    mistake("delete_virtual_twice", "use-after-free", 16),
    mistake("delete_stack", "invalid-delete", 0),
    mistake("free_static", "invalid-delete", 0),
    mistake("free_inside", "invalid-delete", 64),
    mistake("free_wild", "invalid-delete", 0),
    mistake("write_one_past", "overrun", 13),
    mistake("write_one_element_past", "overrun", 40),
    mistake("write_past_large", "overrun", 1_000_001),
    mistake("write_past_grown_block", "overrun", 300_002),
    mistake("write_past_kept_block", "overrun", 32),
    mistake("write_through_neighbours", "overrun", 24),
    mistake("write_one_before", "underrun", 13),
    mistake("write_before_vector", "underrun", 40),
    mistake("write_after_delete", "use-after-free", 16),
    mistake("write_after_delete_then_churn", "use-after-free", 16),
    mistake("write_long_after_delete", "use-after-free", 16),
    mistake("write_to_a_busy_buffer", "use-after-free", 20000),
    mistake("follow_pointer_in_deleted", "use-after-free", 16),
    mistake("read_after_large_free", "use-after-free", 1 << 20),
    mistake("memcpy_past_destination", "overrun", 16),
    mistake("memcpy_past_source", "overrun", 16),
    mistake("memmove_before_destination", "underrun", 40),
    mistake("memset_after_free", "use-after-free", 64),
    mistake("strcpy_forgets_terminator", "overrun", 5),
    mistake("strcat_past_destination", "overrun", 8),
    mistake("strlen_unterminated", "overrun", 4),
    mistake("strcmp_after_free", "use-after-free", 5),
    mistake("wcscpy_past_destination", "overrun", 12),
    mistake("file_read_past_destination", "overrun", 32),
    mistake("fgets_past_destination", "overrun", 16),
    mistake("file_write_after_free", "use-after-free", 32),
    mistake("writev_past_source", "overrun", 32),
    needing(Needs::Guard, "read_past", "overrun", 32),
    needing(Needs::Guard, "read_past_single", "overrun", 4),
    needing(Needs::Guard, "read_past_short_text", "overrun", 2),
    needing(Needs::Guard, "read_after_delete", "use-after-free", 16),
    needing(Needs::Guard, "read_after_vector_grew", "use-after-free", 16),
    needing(Needs::GuardBefore, "read_before", "underrun", 32),
    needing(Needs::Recompiling, "read_in_slack", "overrun", 40),
    needing(Needs::Recompiling, "branch_on_uninitialised", "uninitialised read", 4),
    needing(Needs::Recompiling, "read_past_stack_array", "stack overrun", 8),
    mistake("leak_one", "leak", 40),
    mistake("leak_in_loop", "leak", 1000),
    mistake("leak_large", "leak", 3 << 20),
    mistake("leak_list", "leak", 32_000),
    mistake("leak_ring", "leak", 96),
    mistake("leak_behind_released_holder", "leak", 32),
    mistake("leak_left_in_dead_stack", "leak", 77),
    mistake("leak_in_ended_thread", "leak", 55),
    mistake("leak_deep_in_ended_threads", "leak", 56),
    mistake("leak_result_of_joined_thread", "leak", 31),
    library_leak("leak_owner_of_weak_back_link"),
    library_leak("shared_ptr_cycle_without_make_shared"),
    library_leak("shared_ptr_cycle"),
    library_leak("shared_ptr_to_itself"),
    library_leak("shared_ptr_in_own_callback"),
    library_leak("leak_parent_of_shared_child"),
    mistake("constructor_throws", "leak", 100),
    mistake("destructor_throws", "leak", 200),
];
