//! The symbols, for the crates that become libraries.

/// Defines the symbols of this crate.
///
/// - `export_exceptions!()` for the production runtime.
/// - `export_exceptions!(Tool)` also tells an [`Observer`](crate::Observer) what happens.
#[macro_export]
macro_rules! export_exceptions {
    () => {
        $crate::export_with_prefixes!($crate::exported::Unobserved);
    };
    ($observer:ty) => {
        $crate::export_with_prefixes!($observer);
        $crate::export_exceptions!(
            @define [""] "__cxa_begin_catch" =
                $crate::exported::entry::<$crate::exported::BeginCatch<$observer>>
        );
    };
    (@all $observer:ty, $prefixes:tt) => {
        $crate::export_exceptions!(
            @each $prefixes
            "_Unwind_RaiseException" = $crate::exported::entry::<$crate::exported::Raise<$observer>>,
            "_Unwind_Resume_or_Rethrow" =
                $crate::exported::entry::<$crate::exported::Rethrow<$observer>>,
            "_Unwind_Resume" = $crate::exported::entry::<$crate::exported::Resume>,
            "__cxa_allocate_exception" = $crate::exported::allocate_exception,
            "__cxa_allocate_dependent_exception" = $crate::exported::allocate_dependent_exception
        );
        $crate::export_exceptions!(
            @arrays "new" = New, "new2" = NewWith, "new3" = NewSized, "ctor" = Construct,
            "cctor" = CopyConstruct, "dtor" = Destroy, "cleanup" = CleanUp, "delete" = Delete,
            "delete2" = DeleteWith, "delete3" = DeleteSized
        );
    };
    (@arrays $($name:literal = $helper:ident),*) => {$(
        $crate::export_exceptions!(
            @define ["__cxa_vec_"] $name =
                $crate::exported::array::entry::<$crate::exported::array::$helper>
        );
    )*};
    (@each $prefixes:tt $($name:literal = $target:path),*) => {
        $($crate::export_exceptions!(@define $prefixes $name = $target);)*
    };
    (@define [$($prefix:literal),*] $name:literal = $target:path) => {
        ::core::arch::global_asm!(
            concat!(".pushsection .text.opnew.", $name, ", \"ax\", @progbits"),
            ".balign 8",
            $(concat!(
                ".weak ", $prefix, $name, "\n",
                ".type ", $prefix, $name, ", @function\n",
                ".size ", $prefix, $name, ", 5\n",
                $prefix, $name, ":",
            ),)*
            ".cfi_startproc",
            "jmp {}",
            ".cfi_endproc",
            ".popsection",
            sym $target,
        );
    };
}

#[cfg(not(feature = "wrappers"))]
#[doc(hidden)]
#[macro_export]
macro_rules! export_with_prefixes {
    ($observer:ty) => {
        $crate::export_exceptions!(@all $observer, [""]);
    };
}

#[cfg(feature = "wrappers")]
#[doc(hidden)]
#[macro_export]
macro_rules! export_with_prefixes {
    ($observer:ty) => {
        $crate::export_exceptions!(@all $observer, ["", "__wrap_", "__opnew_"]);
    };
}
