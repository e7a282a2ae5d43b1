//! Monotonic time, read from the vDSO and not through libc, which `libfaketime` and others wrap.

use crate::elf::Module;
use crate::syscall::syscall;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use core::time::Duration;

type GetTime = unsafe extern "C" fn(libc::clockid_t, *mut libc::timespec) -> libc::c_int;

/// Time since boot.
pub fn now() -> Duration {
    read(libc::CLOCK_MONOTONIC)
}

/// Time since boot to within a few milliseconds, and cheaper than [`now`].
pub fn coarse_now() -> Duration {
    read(libc::CLOCK_MONOTONIC_COARSE)
}

fn read(clock: libc::clockid_t) -> Duration {
    static GET_TIME: AtomicUsize = AtomicUsize::new(0);
    let mut address = GET_TIME.load(Relaxed);
    if address == 0 {
        let fast = Module::vdso().and_then(|vdso| vdso.symbol(c"__vdso_clock_gettime"));
        address = fast.unwrap_or(ask_kernel as GetTime as usize);
        GET_TIME.store(address, Relaxed);
    }
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: both candidates have the signature of `clock_gettime`, and `time` is writable.
    unsafe { core::mem::transmute::<usize, GetTime>(address)(clock, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

unsafe extern "C" fn ask_kernel(clock: libc::clockid_t, time: *mut libc::timespec) -> libc::c_int {
    // SAFETY: the caller passes a writable `timespec`.
    unsafe { syscall(libc::SYS_clock_gettime, [clock as usize, time as usize]) }.map_or(-1, |_| 0)
}

#[cfg(test)]
mod tests {
    extern crate std;
    use super::*;

    #[test]
    fn the_vdso_clock_advances() {
        assert!(Module::vdso().unwrap().symbol(c"__vdso_clock_gettime").is_some());
        let before = now();
        std::thread::sleep(Duration::from_millis(2));
        assert!(now() >= before + Duration::from_millis(2));
    }
}
