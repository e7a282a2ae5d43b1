//! A Rust library, with its own standard library, for a C++ program to link.

#[unsafe(no_mangle)]
pub extern "C" fn survives_a_panic(count: usize) -> bool {
    std::panic::set_hook(Box::new(|_| {}));
    std::panic::catch_unwind(|| vec![0u8; count][count]).is_err()
}
