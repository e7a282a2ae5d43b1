//! Input and output, with their ranges checked. At a guard page the kernel would only fail the call.

use core::ffi::c_int;

use opnew_check::range;
use opnew_format::check::{Access, Call};
use opnew_sys::pages::{PAGE, Pages};

use crate::memory::{copy, export};
use crate::unchecked;

nexts!(
    READ = c"read",
    PREAD = c"pread",
    READV = c"readv",
    RECVFROM = c"recvfrom",
    RECV = c"recv",
    RECVMSG = c"recvmsg",
    FREAD = c"fread",
    FGETS = c"fgets",
    WRITE = c"write",
    PWRITE = c"pwrite",
    WRITEV = c"writev",
    SEND = c"send",
    SENDTO = c"sendto",
    SENDMSG = c"sendmsg",
    FWRITE = c"fwrite"
);

/// Runs `input`, which is given a buffer. `arrived` tells from its result how many bytes it wrote.
///
/// A program may name more room than it has if it knows that less will come. So such a call reads
/// into spare pages, and only what arrives is checked.
#[inline(always)]
unsafe fn receive(
    to: usize,
    length: usize,
    call: &'static Call,
    input: impl FnOnce(usize) -> usize,
    arrived: impl FnOnce(usize) -> usize,
) -> usize {
    if length <= range::room(to) {
        return input(to);
    }
    core::hint::cold_path();
    let Some(spare) = length.checked_next_multiple_of(PAGE).and_then(Pages::map) else {
        return input(to);
    };
    let result = input(spare.start);
    // SAFETY: the pages are this call's, and the caller answers for `to`.
    unsafe {
        copy(to as *mut u8, spare.start as _, arrived(result).min(length), call);
        spare.unmap();
    }
    result
}

/// For calls that return a count of bytes, or -1.
fn counted(result: usize) -> usize {
    (result as isize).max(0) as usize
}

/// The bytes that `fgets` has put in zeroed pages, for a block with this much room.
///
/// # Safety
/// The pages are longer than `room`, and end with a zero.
unsafe fn line_length(line: *const u8, room: usize) -> usize {
    // SAFETY: the caller's promise. The line itself may hold zeros.
    unsafe {
        let last = core::slice::from_raw_parts(line, room + 1)
            .iter()
            .rposition(|&byte| byte != 0)
            .unwrap_or(0);
        last + unchecked::text_length(line.add(last), c_int::MAX as usize) + 1
    }
}

fn emit(from: usize, length: usize, call: &'static Call) -> usize {
    range::check(from, length, Access::Read, call)
}

export! {
    CALL;
    fn read(file: usize, to: usize, length: usize) -> usize {
        receive(to, length, &CALL, |to| READ.call([file, to, length]), counted)
    }
    fn pread(file: usize, to: usize, length: usize, offset: usize) -> usize {
        receive(to, length, &CALL, |to| PREAD.call([file, to, length, offset]), counted)
    }
    fn pread64(file: usize, to: usize, length: usize, offset: usize) -> usize {
        receive(to, length, &CALL, |to| PREAD.call([file, to, length, offset]), counted)
    }
    fn recv(socket: usize, to: usize, length: usize, flags: usize) -> usize {
        receive(to, length, &CALL, |to| RECV.call([socket, to, length, flags]), counted)
    }
    fn recvfrom(socket: usize, to: usize, length: usize, flags: usize, peer: usize, peer_length: usize) -> usize {
        receive(to, length, &CALL, |to| RECVFROM.call([socket, to, length, flags, peer, peer_length]), counted)
    }
    fn fread(to: usize, size: usize, count: usize, stream: usize) -> usize {
        let input = |to| FREAD.call([to, size, count, stream]);
        receive(to, size.saturating_mul(count), &CALL, input, |items| items * size)
    }
    fn fgets(to: usize, length: c_int, stream: usize) -> usize {
        let input = |to| FGETS.call([to, length as usize, stream]);
        let arrived = |line| if line == 0 { 0 } else { line_length(line as _, range::room(to)) };
        if receive(to, length.max(0) as usize, &CALL, input, arrived) == 0 { 0 } else { to }
    }
    fn readv(file: usize, list: usize, count: c_int) -> usize {
        range::check_vectors(list, count as usize, Access::Write, &CALL);
        READV.call([file, list, count as usize])
    }
    fn recvmsg(socket: usize, message: usize, flags: usize) -> usize {
        range::check_message(message, Access::Write, &CALL);
        RECVMSG.call([socket, message, flags])
    }
    fn write(file: usize, from: usize, length: usize) -> usize {
        WRITE.call([file, from, emit(from, length, &CALL)])
    }
    fn pwrite(file: usize, from: usize, length: usize, offset: usize) -> usize {
        PWRITE.call([file, from, emit(from, length, &CALL), offset])
    }
    fn pwrite64(file: usize, from: usize, length: usize, offset: usize) -> usize {
        PWRITE.call([file, from, emit(from, length, &CALL), offset])
    }
    fn send(socket: usize, from: usize, length: usize, flags: usize) -> usize {
        SEND.call([socket, from, emit(from, length, &CALL), flags])
    }
    fn sendto(socket: usize, from: usize, length: usize, flags: usize, peer: usize, peer_length: usize) -> usize {
        SENDTO.call([socket, from, emit(from, length, &CALL), flags, peer, peer_length])
    }
    fn fwrite(items: usize, size: usize, count: usize, stream: usize) -> usize {
        emit(items, size.saturating_mul(count), &CALL);
        FWRITE.call([items, size, count, stream])
    }
    fn writev(file: usize, list: usize, count: c_int) -> usize {
        range::check_vectors(list, count as usize, Access::Read, &CALL);
        WRITEV.call([file, list, count as usize])
    }
    fn sendmsg(socket: usize, message: usize, flags: usize) -> usize {
        range::check_message(message, Access::Read, &CALL);
        SENDMSG.call([socket, message, flags])
    }
}
