//! Thread-local words in static TLS. `thread_local!` in a shared library calls `__tls_get_addr`,
//! which is slow and can allocate.

/// Declares a module with `get()` and `set(usize)` for one thread-local word.
///
/// Static TLS is scarce: keep one word, and point it at the rest.
///
/// - `thread_word!(mod state = "opnew_state")` starts as zero.
/// - `thread_word!(mod state = "opnew_state", starts_at STATIC, "hidden")` starts as the address
///   of `STATIC`. With `"weak"` in place of `"hidden"`, other modules can link to the word.
#[macro_export]
macro_rules! thread_word {
    ($visibility:vis mod $name:ident = $symbol:literal) => {
        $crate::thread_word!(@define $visibility $name, $symbol, "hidden", const 0);
    };
    ($visibility:vis mod $name:ident = $symbol:literal, starts_at $start:path, $scope:literal) => {
        $crate::thread_word!(@define $visibility $name, $symbol, $scope, sym $start);
    };
    (@define $visibility:vis $name:ident, $symbol:literal, $scope:literal, $($start:tt)+) => {
        ::core::arch::global_asm!(
            concat!(".pushsection .tdata.", $symbol, ",\"awT\",@progbits"),
            ".p2align 3",
            concat!(".weak ", $symbol),
            concat!(".", $scope, " ", $symbol),
            concat!(".type ", $symbol, ",@object"),
            concat!(".size ", $symbol, ",8"),
            concat!($symbol, ": .quad {}"),
            ".popsection",
            $($start)+
        );

        $visibility mod $name {
            #[inline(always)]
            pub fn get() -> usize {
                let value;
                // SAFETY: reads this thread's own word.
                unsafe {
                    ::core::arch::asm!(
                        concat!("mov {0}, qword ptr [rip + ", $symbol, "@GOTTPOFF]"),
                        "mov {0}, qword ptr fs:[{0}]",
                        out(reg) value,
                        options(nostack, preserves_flags, readonly, pure),
                    );
                }
                value
            }

            #[inline(always)]
            pub fn set(value: usize) {
                // SAFETY: writes this thread's own word.
                unsafe {
                    ::core::arch::asm!(
                        concat!("mov {0}, qword ptr [rip + ", $symbol, "@GOTTPOFF]"),
                        "mov qword ptr fs:[{0}], {1}",
                        out(reg) _,
                        in(reg) value,
                        options(nostack, preserves_flags),
                    );
                }
            }
        }
    };
}
