//! A finding as Valgrind would have seen it, which is what its suppressions describe.

use opnew_format::check::{Mistake, Releaser};
use opnew_symbols::{Frame, Stack};

use crate::Finding;
use crate::explain::names::class_and_method;
use crate::finding::Detail;

/// Where Valgrind's replacements of `malloc` live, on Debian and elsewhere.
pub(super) const VALGRIND_LIBRARIES: [&str; 3] = [
    "/usr/libexec/valgrind/vgpreload_memcheck-amd64-linux.so",
    "/usr/lib/x86_64-linux-gnu/valgrind/vgpreload_memcheck-amd64-linux.so",
    "/usr/lib64/valgrind/vgpreload_memcheck-amd64-linux.so",
];

const ALLOCATORS: &[&str] = &[
    "malloc",
    "calloc",
    "realloc",
    "reallocarray",
    "memalign",
    "posix_memalign",
    "aligned_alloc",
    "valloc",
    "_Znwm",
    "_ZnwmRKSt9nothrow_t",
    "_ZnwmSt11align_val_t",
    "_ZnwmSt11align_val_tRKSt9nothrow_t",
    "_Znam",
    "_ZnamRKSt9nothrow_t",
    "_ZnamSt11align_val_t",
    "_ZnamSt11align_val_tRKSt9nothrow_t",
];
const DELETE: &[&str] = &[
    "_ZdlPv",
    "_ZdlPvm",
    "_ZdlPvSt11align_val_t",
    "_ZdlPvmSt11align_val_t",
    "_ZdlPvRKSt9nothrow_t",
];
const DELETE_ARRAY: &[&str] = &[
    "_ZdaPv",
    "_ZdaPvm",
    "_ZdaPvSt11align_val_t",
    "_ZdaPvmSt11align_val_t",
    "_ZdaPvRKSt9nothrow_t",
];

/// What a suppression's second line selects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    Leak,
    Reachable,
    Free,
    WrongSize,
    Access,
    /// A bad write that was noticed later, known by the block's allocation.
    Damage,
}

pub(super) struct Subject<'a> {
    pub class: Class,
    /// The possible names of the frame that opnew leaves out and Valgrind does not, if there is one.
    pub entry: Vec<&'a str>,
    pub stack: &'a Stack,
}

impl<'a> Subject<'a> {
    pub fn allocation(class: Class, stack: &'a Stack) -> Self {
        Self { class, entry: ALLOCATORS.to_vec(), stack }
    }

    /// The ways to describe a finding. Any member of a cycle may be taken for its root.
    pub fn all_of(finding: &'a Finding) -> impl Iterator<Item = Self> {
        let cycle = match &finding.detail {
            Detail::Leak(leak) => &leak.cycle[..],
            Detail::Misuse(_) => &[],
        };
        Self::of(finding)
            .into_iter()
            .chain(cycle.iter().map(|member| Self::allocation(Class::Leak, &member.allocated)))
    }

    pub fn of(finding: &'a Finding) -> Option<Self> {
        let stack = &finding.stack;
        let misuse = match &finding.detail {
            Detail::Leak(_) => return Some(Self::allocation(Class::Leak, stack)),
            Detail::Misuse(misuse) if misuse.is_damage() => {
                return Some(Self::allocation(Class::Damage, finding.allocated.as_ref()?));
            }
            Detail::Misuse(misuse) => &misuse.facts,
        };
        let class = match misuse.mistake {
            Mistake::WrongSizeDelete => Class::WrongSize,
            Mistake::MismatchedDelete | Mistake::DoubleDelete | Mistake::InvalidDelete => {
                Class::Free
            }
            Mistake::Overrun | Mistake::Underrun | Mistake::UseAfterFree => Class::Access,
        };
        let entry = match (misuse.call.name(), misuse.releaser) {
            // glibc makes these one function, and Valgrind reports either name.
            (Some("memcpy" | "memmove"), _) => {
                vec!["memcpy", "memmove", "memcpy@@GLIBC_2.14", "memcpy@GLIBC_2.2.5"]
            }
            (Some(call), _) => vec![call],
            _ if misuse.faulted => Vec::new(),
            (None, Releaser::None) => Vec::new(),
            (None, Releaser::Free) => vec!["free"],
            (None, Releaser::Realloc) => vec!["realloc"],
            (None, Releaser::DeleteArray) => DELETE_ARRAY.to_vec(),
            (None, Releaser::Delete | Releaser::Pool | Releaser::Region) => DELETE.to_vec(),
        };
        Some(Self { class, entry, stack })
    }
}

/// The names by which a suppression may know a frame's function.
pub(super) fn names(frame: &Frame) -> Vec<String> {
    let (Some(symbol), Some(function)) = (frame.symbol.as_deref(), frame.function.as_deref())
    else {
        return vec!["???".into()];
    };
    // Constructors and destructors have two symbols for the same code.
    let mut names = vec![
        symbol.into(),
        function.into(),
        symbol.replace("C2E", "C1E").replace("C2I", "C1I").replace("D2Ev", "D1Ev"),
    ];
    if frame.inlined {
        let bare = class_and_method(function)
            .map_or_else(|| function.split('(').next().unwrap_or(function), |(_, name)| name);
        names.extend([bare.into(), "UnknownInlinedFun".into()]);
    }
    if symbol.starts_with("__libc_start_") {
        names.push("(below main)".into());
    }
    names
}
