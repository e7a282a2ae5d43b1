//! Takes the checker out of `LD_PRELOAD`, so that the programs which this one starts run unchecked.

use core::ffi::CStr;

use opnew_sys::environment;
use opnew_unwind::Module;

/// Edits the variable in place, because `setenv` would leave `main`'s third argument as it was.
pub fn withdraw() {
    let own = Module::containing(withdraw as *const () as usize).map(|module| module.path());
    if let (Some(list), Some(own)) = (environment::variable("LD_PRELOAD"), own) {
        // SAFETY: the environment's strings are writable, and no other thread exists yet.
        remove(
            unsafe {
                core::slice::from_raw_parts_mut(list.as_ptr() as *mut u8, list.count_bytes())
            },
            own,
        );
    }
}

/// The loader splits the list at spaces and colons, and skips empty entries.
fn remove(list: &mut [u8], library: &CStr) {
    let entries = list.split_mut(|byte| b" :".contains(byte));
    entries.filter(|entry| *entry == library.to_bytes()).for_each(|entry| entry.fill(b':'));
    let first = list.iter().position(|&byte| byte != b':').unwrap_or(list.len());
    list[..first].fill(0);
    list.rotate_left(first);
}

#[cfg(test)]
mod tests {
    #[test]
    fn other_libraries_stay() {
        let mut list = *b"/a.so:/b.so /a.so.1";
        super::remove(&mut list, c"/a.so");
        assert_eq!(&list, b"/b.so /a.so.1\0\0\0\0\0\0");
    }
}
