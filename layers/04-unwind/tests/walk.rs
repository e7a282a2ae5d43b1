//! The walker against glibc's `backtrace`, on this process's own stacks.

use opnew_sys::elf::Module;
use opnew_unwind::Stamp;
use opnew_unwind::{Frame, Walker};
use std::ffi::{c_int, c_void};
use std::hint::black_box;
use std::sync::Mutex;

/// Both stacks, from the caller of this function outwards.
#[inline(never)]
fn both_stacks() -> (Vec<usize>, Vec<usize>) {
    let mut theirs = vec![0usize; 20_000];
    // SAFETY: the buffer has room for as many addresses as are asked for.
    let count = unsafe { libc::backtrace(theirs.as_mut_ptr().cast(), theirs.len() as c_int) };
    // SAFETY: the frame is this function's.
    let ours = unsafe { Walker::new(Frame::here()) }.skip(1).collect();
    (ours, theirs[1..count as usize].to_vec())
}

#[inline(never)]
fn descend(depth: usize) -> (Vec<usize>, Vec<usize>) {
    #[repr(align(64))]
    struct NeedsFramePointer(#[expect(dead_code)] [u8; 64]);
    #[inline(never)]
    fn realigned(depth: usize) -> (Vec<usize>, Vec<usize>) {
        let local = NeedsFramePointer([0; 64]);
        black_box(&local);
        black_box(descend(depth))
    }
    match depth {
        0 => black_box(both_stacks()),
        _ if depth.is_multiple_of(3) => black_box(realigned(depth - 1)),
        _ => black_box(descend(depth - 1)),
    }
}

#[test]
fn agrees_with_backtrace_cold_warm_and_deep() {
    let check = || {
        for depth in [0, 20, 20, 10_000] {
            let (ours, theirs) = descend(depth);
            assert!(ours.len() > depth);
            assert_eq!(ours, theirs);
        }
    };
    std::thread::Builder::new().stack_size(32 << 20).spawn(check).unwrap().join().unwrap();
}

#[test]
fn crosses_a_signal_frame() {
    static STACKS: Mutex<(Vec<usize>, Vec<usize>)> = Mutex::new((Vec::new(), Vec::new()));
    extern "C" fn handler(_: c_int) {
        *STACKS.lock().unwrap() = both_stacks();
    }
    // SAFETY: `raise` runs the handler at once, so it interrupts nothing that it uses.
    unsafe {
        libc::signal(libc::SIGUSR1, handler as *const c_void as usize);
        libc::raise(libc::SIGUSR1);
    }
    let (ours, mut theirs) = STACKS.lock().unwrap().clone();
    // After the handler and the trampoline comes the interrupted instruction.
    theirs[2] += 1;
    assert_eq!(ours, theirs);
}

#[test]
fn stops_where_tables_lead_off_the_stack() {
    #[unsafe(naked)]
    extern "C" fn with_wrong_frame_size(callee: extern "C" fn() -> usize) -> usize {
        std::arch::naked_asm!(
            ".cfi_startproc",
            "push rax",
            ".cfi_def_cfa_offset 0x40000000",
            "call rdi",
            "pop rcx",
            "ret",
            ".cfi_endproc",
        )
    }
    extern "C" fn count_frames() -> usize {
        // SAFETY: the frame is this function's.
        unsafe { Walker::new(Frame::here()) }.count()
    }
    assert_eq!(with_wrong_frame_size(count_frames), 2);
}

#[test]
fn only_modules_that_came_with_the_process_are_permanent() {
    let own = Module::containing(Frame::here().pc).unwrap();
    assert!(own.is_permanent() && own.name.is_empty());
    // SAFETY: opens a part of glibc, and looks names up.
    let [early, late] = unsafe {
        let library = libc::dlopen(c"libresolv.so.2".as_ptr(), libc::RTLD_NOW);
        [c"getpid", c"inet_net_pton"].map(|name| libc::dlsym(library, name.as_ptr()) as usize)
    };
    let [early, late] = [early, late].map(|address| Module::containing(address).unwrap());
    assert!(early.is_permanent() && !late.is_permanent());
    assert!(late.build_id().len() >= 8 && Stamp::of_module(&late) != Stamp::of_module(&early));
    assert!(Module::containing(Frame::here().sp).is_none());
}
