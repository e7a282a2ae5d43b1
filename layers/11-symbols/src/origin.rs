//! Tells the program's code from the system's and from opnew's.

use crate::Frame;

const SYSTEM_DIRECTORIES: &[&str] = &[
    "/bin/",
    "/sbin/",
    "/lib/",
    "/lib64/",
    "/usr/bin/",
    "/usr/sbin/",
    "/usr/lib/",
    "/usr/lib64/",
    "/usr/libexec/",
];

/// Runtimes, which a toolchain may keep anywhere.
const RUNTIMES: &[&str] =
    &["libc.so", "ld-linux", "libstdc++.so", "libc++.so", "libc++abi.so", "libgcc_s.so"];

const LIBRARY_SOURCE_ROOTS: &[&str] =
    &["/usr/include/", "/usr/local/include/", "/usr/lib/", "/rustc/"];
const LIBRARY_SOURCE_PARTS: &[&str] =
    &["/include/c++/", "/sysroot/usr/include/", "/.cargo/registry/"];

/// Prefixes of the runtimes' functions, wherever they were instantiated or linked.
const LIBRARY_FUNCTIONS: &[&str] = &[
    "std::",
    "__gnu_cxx::",
    "__cxxabiv1::",
    "__cxa_",
    "__libc_",
    "__rust_",
    "__rustc::",
    "_Unwind_",
];

const ALLOCATION_FUNCTIONS: &[&str] = &[
    "malloc",
    "calloc",
    "realloc",
    "reallocarray",
    "free",
    "free_sized",
    "free_aligned_sized",
    "aligned_alloc",
    "posix_memalign",
    "memalign",
    "valloc",
    "pvalloc",
];

/// Whether the operating system's packages own this program or library.
pub fn is_system_path(path: &str) -> bool {
    SYSTEM_DIRECTORIES.iter().any(|directory| path.starts_with(directory))
}

/// Whether this is the loader, or the C or C++ library.
pub fn is_runtime_library(path: &str) -> bool {
    RUNTIMES.iter().any(|runtime| file_name(path).starts_with(runtime))
}

/// Whether a frame is one that the program's authors would recognise as theirs.
pub(crate) fn is_own(frame: &Frame) -> bool {
    let is_system_library = |module| is_system_path(module) && file_name(module).contains(".so");
    !(frame.module.as_deref().is_none_or(is_system_library) || is_runtime(frame))
}

/// Whether a frame is the language's own library, or code from a system header.
pub(crate) fn is_runtime(frame: &Frame) -> bool {
    let runtime_module = frame.module.as_deref().is_some_and(is_runtime_library);
    let library_source = frame.file.as_deref().is_some_and(|file| {
        LIBRARY_SOURCE_ROOTS.iter().any(|root| file.starts_with(root))
            || LIBRARY_SOURCE_PARTS.iter().any(|part| file.contains(part))
    });
    // The program's own `operator new` is never the answer to "who allocated this?".
    let library_function = frame.function.as_deref().is_some_and(|function| {
        function == "_start"
            || is_allocation_function(function)
            || LIBRARY_FUNCTIONS.iter().any(|prefix| function.starts_with(prefix))
    });
    runtime_module || library_source || library_function
}

pub(crate) fn is_opnew_library(path: &str) -> bool {
    let name = file_name(path);
    name.starts_with("libopnew") && name.contains(".so")
}

/// Whether only a module with a copy of the allocator in it defines this symbol.
pub(crate) fn marks_linked_copy(symbol: &str) -> bool {
    symbol == "opnew_get_stats" || symbol.contains("opnew_heap") || symbol.contains("opnew_abi")
}

/// Whether a function is opnew's, given that its module holds a copy of the allocator.
pub(crate) fn is_in_linked_copy(function: &str) -> bool {
    function.trim_start_matches(['<', '_']).starts_with("opnew_")
        || is_allocation_function(function)
}

/// Whether a function comes from opnew's C++ header or is a method of `opnew::Global`.
pub(crate) fn is_opnew_interface(function: &str) -> bool {
    function.trim_start_matches('<').starts_with("opnew::")
}

fn is_allocation_function(function: &str) -> bool {
    function.starts_with("operator new")
        || function.starts_with("operator delete")
        || ALLOCATION_FUNCTIONS.contains(&function)
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
