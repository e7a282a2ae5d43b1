//! glibc's ways to ask about the heap.

use crate::Backend;
use core::ffi::c_int;
use opnew_sys::stderr;

/// As in glibc, `uordblks + hblkhd` is what is in use, and `arena = uordblks + fordblks`.
pub fn mallinfo2<B: Backend>() -> libc::mallinfo2 {
    let usage = B::usage();
    let in_use = usage.live.saturating_sub(usage.own_mappings);
    let free = usage.cached + usage.fragmented + usage.retained;
    libc::mallinfo2 {
        arena: in_use + free,
        ordblks: 0,
        smblks: 0,
        hblks: 0,
        hblkhd: usage.own_mappings,
        usmblks: 0,
        fsmblks: usage.cached,
        uordblks: in_use,
        fordblks: free,
        keepcost: usage.retained,
    }
}

/// The figures wrap around at 4 GiB, as glibc's do.
pub fn mallinfo<B: Backend>() -> libc::mallinfo {
    let wide = mallinfo2::<B>();
    libc::mallinfo {
        arena: wide.arena as c_int,
        ordblks: wide.ordblks as c_int,
        smblks: wide.smblks as c_int,
        hblks: wide.hblks as c_int,
        hblkhd: wide.hblkhd as c_int,
        usmblks: wide.usmblks as c_int,
        fsmblks: wide.fsmblks as c_int,
        uordblks: wide.uordblks as c_int,
        fordblks: wide.fordblks as c_int,
        keepcost: wide.keepcost as c_int,
    }
}

pub fn malloc_stats<B: Backend>() {
    let info = mallinfo2::<B>();
    let (system, in_use) = (info.arena + info.hblkhd, info.uordblks + info.hblkhd);
    stderr::write(format_args!("system bytes     = {system:10}\nin use bytes     = {in_use:10}\n"));
}

/// Writes the totals of glibc's XML.
pub unsafe fn malloc_info<B: Backend>(options: c_int, stream: *mut libc::FILE) -> c_int {
    if options != 0 {
        super::fail(libc::EINVAL);
        return -1;
    }
    let info = mallinfo2::<B>();
    let format = c"<malloc version=\"1\">\n\
        <total type=\"rest\" count=\"0\" size=\"%zu\"/>\n\
        <total type=\"mmap\" count=\"0\" size=\"%zu\"/>\n\
        <system type=\"current\" size=\"%zu\"/>\n\
        </malloc>\n";
    // SAFETY: the caller passes an open stream, and the format names three sizes.
    unsafe { libc::fprintf(stream, format.as_ptr(), info.fordblks, info.hblkhd, info.arena) }.min(0)
}
