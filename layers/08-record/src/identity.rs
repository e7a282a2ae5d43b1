//! Who this process is, and which files it has mapped.

use crate::MapsLine;
use crate::log::Log;
use crate::recorder::Writer;
use arrayvec::ArrayString;
use core::ffi::CStr;
use core::fmt::Write;
use core::sync::atomic::Ordering::Relaxed;
use opnew_format::{DIRECTORY_VARIABLE, Header, Kind, RECORD_EXTENSION};
use opnew_sys::{clock, environment};
use rustix::fs::{self, Mode, OFlags};
use rustix::process::{Pid, getpid, getppid};

pub const PATH_MAX: usize = libc::PATH_MAX as usize;
const MAX_ARGUMENT_BYTES: usize = 32 << 10;

/// The moment at which a process opens its record.
pub struct Birth {
    pid: u32,
    nanoseconds: u64,
}

impl Birth {
    pub fn now() -> Self {
        Self { pid: getpid().as_raw_pid() as u32, nanoseconds: clock::now().as_nanos() as u64 }
    }

    pub fn create_file(&self) -> Option<Log> {
        let mut name = ArrayString::<64>::new();
        write!(name, "{:020}-{}.{RECORD_EXTENSION}\0", self.nanoseconds, self.pid).ok()?;
        Log::create(directory()?, CStr::from_bytes_with_nul(name.as_bytes()).ok()?)
    }

    pub fn describe(&self, header: &Header, writer: &mut Writer) {
        header.pid.store(self.pid, Relaxed);
        header.parent_pid.store(Pid::as_raw(getppid()) as u32, Relaxed);
        header.started_ns.store(self.nanoseconds, Relaxed);
        writer.append::<()>(Kind::ARGUMENTS, &[arguments()], |()| ());
        let mut buffer = [0; 1024];
        let link = fs::readlinkat_raw(fs::CWD, c"/proc/self/exe", &mut buffer[..]).ok();
        let path = link
            .filter(|&length| length < buffer.len())
            .map_or(opnew_sys::environment::executed_name().to_bytes(), |length| &buffer[..length]);
        writer.append::<()>(Kind::EXECUTABLE, &[path], |()| ());
    }
}

/// A copy of the variable, for children that are forked after the program overwrote its environment.
fn directory() -> Option<&'static CStr> {
    static mut COPY: [u8; PATH_MAX] = [0; PATH_MAX];
    // SAFETY: the recorder's lock is held, and the copy is written only while it is empty.
    let copy = unsafe { core::slice::from_raw_parts_mut((&raw mut COPY).cast(), PATH_MAX) };
    if copy[0] == 0 {
        let value = environment::variable(DIRECTORY_VARIABLE)?.to_bytes_with_nul();
        copy.get_mut(..value.len())?.copy_from_slice(value);
    }
    CStr::from_bytes_until_nul(copy).ok()
}

/// The arguments as the kernel laid them out: one after another, each ended by a zero byte.
fn arguments() -> &'static [u8] {
    // SAFETY: the initial stack holds argc and then that many pointers. A program may reorder or
    // replace them, so only strings that still lie end to end are taken.
    unsafe {
        let pointers = &*opnew_sys::environment::initial_arguments();
        let Some(&start) = pointers.first().filter(|start| !start.is_null()) else { return &[] };
        let mut length = 0;
        while length < MAX_ARGUMENT_BYTES && pointers.contains(&start.add(length)) {
            length += CStr::from_ptr(start.add(length)).count_bytes() + 1;
        }
        core::slice::from_raw_parts(start.cast(), length.min(MAX_ARGUMENT_BYTES))
    }
}

/// Finds the absolute path of the file that is mapped at `address`, and moves it to the start of `buffer`.
pub fn mapped_path(address: usize, buffer: &mut [u8]) -> Option<usize> {
    let maps =
        fs::open(c"/proc/self/maps", OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty()).ok()?;
    let mut filled = 0;
    loop {
        filled += rustix::io::read(&maps, &mut buffer[filled..]).ok().filter(|&count| count > 0)?;
        let mut start = 0;
        while let Some(length) = buffer[start..filled].iter().position(|&byte| byte == b'\n') {
            let line = MapsLine::parse(&buffer[start..start + length])?;
            if line.range.end > address {
                let path = line.name.starts_with(b"/").then_some(line.name)?;
                let offset = path.as_ptr().addr() - buffer.as_ptr().addr();
                let path = offset..offset + path.len();
                buffer.copy_within(path.clone(), 0);
                return Some(path.len());
            }
            start += length + 1;
        }
        buffer.copy_within(start..filled, 0);
        filled -= start;
    }
}
