//! Text for standard error, with no allocation and no stdio lock.

use core::fmt::{self, Write};
use rustix::io::Errno;

/// Writes formatted text, in one piece if it is at most 1 KiB.
pub fn write(text: fmt::Arguments) {
    write_to(2, text);
}

/// As [`write()`], to a copy of standard error.
pub fn write_to(descriptor: i32, text: fmt::Arguments) {
    let mut buffer = Buffer { descriptor, bytes: [0; 1024], length: 0 };
    // The buffer accepts everything, and there is nowhere to report a failed write.
    let _ = buffer.write_fmt(text);
    buffer.flush();
}

/// Writes `opnew: message` and aborts the process.
#[cold]
pub fn die(message: fmt::Arguments) -> ! {
    write(format_args!("opnew: {message}\n"));
    // SAFETY: `abort` has no preconditions.
    unsafe { libc::abort() }
}

struct Buffer {
    descriptor: i32,
    bytes: [u8; 1024],
    length: usize,
}

impl Buffer {
    fn flush(&mut self) {
        let mut rest = &self.bytes[..core::mem::take(&mut self.length)];
        while !rest.is_empty() {
            // SAFETY: if the program closed the descriptor the write fails, and nothing more.
            let stderr = unsafe { rustix::fd::BorrowedFd::borrow_raw(self.descriptor) };
            match rustix::io::write(stderr, rest) {
                Ok(written) => rest = &rest[written..],
                Err(Errno::INTR) => {}
                Err(_) => return,
            }
        }
    }
}

impl Write for Buffer {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for byte in text.bytes() {
            if self.length == self.bytes.len() {
                self.flush();
            }
            self.bytes[self.length] = byte;
            self.length += 1;
        }
        Ok(())
    }
}
