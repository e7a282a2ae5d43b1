//! The programs that this process starts. The command names those that leave no record.

use core::ffi::CStr;
use core::time::Duration;

use arrayvec::ArrayVec;
use opnew_format::check::{LAUNCH, Launch};
use opnew_sys::environment;
use rustix::fs::{Access, AtFlags, CWD, accessat};

use crate::settings;

/// A longer path is taken to be there. This may run on the small stack of a signal handler.
const LONGEST_PATH: usize = 512;

/// False if `exec` is sure to fail. An empty name stands for a descriptor.
pub(crate) fn can_start(name: &CStr, is_searched: bool) -> bool {
    let is_program = |path: &CStr| accessat(CWD, path, Access::EXEC_OK, AtFlags::EACCESS).is_ok();
    let is_in = |directory: &[u8]| {
        let mut path = ArrayVec::<u8, LONGEST_PATH>::new();
        let separator = if directory.is_empty() { &b""[..] } else { b"/" };
        let fits = [directory, separator, name.to_bytes_with_nul()]
            .iter()
            .all(|part| path.try_extend_from_slice(part).is_ok());
        !fits || CStr::from_bytes_with_nul(&path).is_ok_and(is_program)
    };
    if !is_searched || name.to_bytes().contains(&b'/') {
        return name.is_empty() || is_program(name);
    }
    let directories = environment::variable("PATH").unwrap_or(c"/bin:/usr/bin");
    directories.to_bytes().split(|&byte| byte == b':').any(is_in)
}

/// `time` is before the program has started.
pub fn note(name: &CStr, pid: u32, time: Duration) {
    if settings().children {
        let launch = Launch { time_ns: time.as_nanos() as u64, pid: pid.into() };
        opnew_record::current().append(LAUNCH, &[name.to_bytes()], |entry| *entry = launch);
    }
}
