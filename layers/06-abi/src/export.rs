//! The symbols of a library that replaces the allocator.

/// Exports the `malloc` family, the 20 operators and opnew's C interface over `$backend`.
///
/// Add `, archive` for a library that is linked statically.
#[macro_export]
macro_rules! export_allocator {
    ($backend:ty) => {
        $crate::export_allocator!(@common $backend, REPLACING, {
            #[unsafe(export_name = "opnew_host_1")]
            static HOST: Host = Host::of::<B>();

            $crate::export_allocator!(@opener "dlopen" c"dlopen", flags in "esi");
            $crate::export_allocator!(@opener "dlmopen" c"dlmopen", flags in "edx");
        });
    };
    ($backend:ty, archive) => {
        // An executable exports no names of opnew's own, so other copies find this one by a note.
        ::core::arch::global_asm!(
            ".pushsection .note.opnew,\"a\",@note",
            ".balign 4",
            ".4byte 6, 4, {kind}",
            ".asciz \"opnew\"",
            ".balign 4",
            ".4byte {serving} - .",
            ".popsection",
            kind = const $crate::exported::Host::NOTE,
            serving = sym $crate::Production::serving,
        );
        $crate::export_allocator!(@common $backend, _, {});
    };
    (@opener $name:literal $c_name:literal, flags in $register:literal) => {
        const _: () = {
            extern "C" fn prepare(flags: c_int) -> usize {
                before_opening($c_name, flags, REPLACING)
            }

            #[unsafe(export_name = $name)]
            #[unsafe(naked)]
            extern "C" fn open_library() {
                ::core::arch::naked_asm!(
                    ".cfi_startproc",
                    "sub rsp, 24",
                    ".cfi_adjust_cfa_offset 24",
                    "mov [rsp], rdi",
                    "mov [rsp + 8], rsi",
                    "mov [rsp + 16], rdx",
                    concat!("mov edi, ", $register),
                    "call {}",
                    "mov rdi, [rsp]",
                    "mov rsi, [rsp + 8]",
                    "mov rdx, [rsp + 16]",
                    "add rsp, 24",
                    ".cfi_adjust_cfa_offset -24",
                    "jmp rax",
                    ".cfi_endproc",
                    sym prepare,
                )
            }
        };
    };
    (@common $backend:ty, $replacing:tt, { $($extra:tt)* }) => {
        // What the linker or loader binds each name to, in the order of `replacements::NAMES`.
        ::core::arch::global_asm!(
            ".pushsection .data.rel.ro.__opnew_operator_bindings,\"aw\"",
            ".p2align 3",
            ".weak __opnew_operator_bindings",
            ".hidden __opnew_operator_bindings",
            "__opnew_operator_bindings:",
            ".quad _Znwm, _Znam, _ZnwmSt11align_val_t, _ZnamSt11align_val_t",
            ".quad _ZdlPv, _ZdaPv, _ZdlPvSt11align_val_t, _ZdaPvSt11align_val_t",
            ".popsection",
        );

        const _: () = {
            use $crate::exported::{Variant as V, *};
            use $crate::{Backend as _, Usage};
            type B = $backend;
            type P = *mut u8;
            const UNSIZED: usize = $crate::Release::UNSIZED;

            $crate::entry_points! {
                const $replacing;

                "malloc" "__libc_malloc" (size: usize) -> P = malloc::<B>(size);
                "calloc" "__libc_calloc" (count: usize, each: usize) -> P = calloc::<B>(count, each);
                "realloc" "__libc_realloc" (block: P, size: usize) -> P = realloc::<B>(block, size);
                "reallocarray" (block: P, count: usize, each: usize) -> P = reallocarray::<B>(block, count, each);
                "free" "cfree" "__libc_free" (block: P) -> () = free::<B>(block, UNSIZED, 0);
                "free_sized" (block: P, size: usize) -> () = free::<B>(block, size, 0);
                "free_aligned_sized" (block: P, align: usize, size: usize) -> () = free::<B>(block, size, align);
                "memalign" "__libc_memalign" (align: usize, size: usize) -> P = memalign::<B>(align, size);
                "aligned_alloc" (align: usize, size: usize) -> P = aligned_alloc::<B>(align, size);
                "posix_memalign" (result: *mut P, align: usize, size: usize) -> c_int = posix_memalign::<B>(result, align, size);
                "valloc" "__libc_valloc" (size: usize) -> P = valloc::<B>(size);
                "pvalloc" "__libc_pvalloc" (size: usize) -> P = pvalloc::<B>(size);
                "malloc_usable_size" (block: P) -> usize = malloc_usable_size::<B>(block);

                "_Znwm" (size: usize) -> P = new::<B>(size, 0, V::PLAIN);
                "_Znam" (size: usize) -> P = new::<B>(size, 0, V::ARRAY);
                "_ZnwmRKSt9nothrow_t" (size: usize) -> P = new::<B>(size, 0, V::NOTHROW);
                "_ZnamRKSt9nothrow_t" (size: usize) -> P = new::<B>(size, 0, V::ARRAY.and(V::NOTHROW));
                "_ZnwmSt11align_val_t" (size: usize, align: usize) -> P = new::<B>(size, align, V::ALIGNED);
                "_ZnamSt11align_val_t" (size: usize, align: usize) -> P = new::<B>(size, align, V::ARRAY.and(V::ALIGNED));
                "_ZnwmSt11align_val_tRKSt9nothrow_t" (size: usize, align: usize) -> P = new::<B>(size, align, V::ALIGNED.and(V::NOTHROW));
                "_ZnamSt11align_val_tRKSt9nothrow_t" (size: usize, align: usize) -> P = new::<B>(size, align, V::ARRAY.and(V::ALIGNED).and(V::NOTHROW));

                "_ZdlPv" (block: P) -> () = delete::<B>(block, UNSIZED, 0, V::PLAIN);
                "_ZdaPv" (block: P) -> () = delete::<B>(block, UNSIZED, 0, V::ARRAY);
                "_ZdlPvm" (block: P, size: usize) -> () = delete::<B>(block, size, 0, V::SIZED);
                "_ZdaPvm" (block: P, size: usize) -> () = delete::<B>(block, size, 0, V::ARRAY.and(V::SIZED));
                "_ZdlPvRKSt9nothrow_t" (block: P) -> () = delete::<B>(block, UNSIZED, 0, V::NOTHROW);
                "_ZdaPvRKSt9nothrow_t" (block: P) -> () = delete::<B>(block, UNSIZED, 0, V::ARRAY.and(V::NOTHROW));
                "_ZdlPvSt11align_val_t" (block: P, align: usize) -> () = delete::<B>(block, UNSIZED, align, V::ALIGNED);
                "_ZdaPvSt11align_val_t" (block: P, align: usize) -> () = delete::<B>(block, UNSIZED, align, V::ARRAY.and(V::ALIGNED));
                "_ZdlPvmSt11align_val_t" (block: P, size: usize, align: usize) -> () = delete::<B>(block, size, align, V::ALIGNED.and(V::SIZED));
                "_ZdaPvmSt11align_val_t" (block: P, size: usize, align: usize) -> () = delete::<B>(block, size, align, V::ARRAY.and(V::ALIGNED).and(V::SIZED));
                "_ZdlPvSt11align_val_tRKSt9nothrow_t" (block: P, align: usize) -> () = delete::<B>(block, UNSIZED, align, V::ALIGNED.and(V::NOTHROW));
                "_ZdaPvSt11align_val_tRKSt9nothrow_t" (block: P, align: usize) -> () = delete::<B>(block, UNSIZED, align, V::ARRAY.and(V::ALIGNED).and(V::NOTHROW));
            }

            $crate::entry_points! {
                const _;

                "malloc_trim" () -> c_int = (B::purge() > 0).into();
                // glibc's parameters tune glibc's heap. It accepts unknown ones too.
                "mallopt" "__libc_mallopt" () -> c_int = 1;
                "mallinfo" "__libc_mallinfo" () -> Mallinfo = mallinfo::<B>();
                "mallinfo2" () -> Mallinfo2 = mallinfo2::<B>();
                "malloc_stats" () -> () = malloc_stats::<B>();
                "malloc_info" (options: c_int, stream: *mut FILE) -> c_int = malloc_info::<B>(options, stream);

                "opnew_get_stats" (stats: *mut Usage) -> () = stats.write(B::usage());
                "opnew_purge" () -> usize = B::purge();
                "opnew_owns" (block: P) -> c_int = ::core::ptr::NonNull::new(block).is_some_and(B::owns).into();

                "opnew_allocate" (size: usize, align: usize, or: OnFailure) -> P = pool_allocate::<B>(size, align, or);
                "opnew_deallocate" (block: P, size: usize, align: usize) -> () = pool_release::<B>(block, size, align);
                "opnew_deallocate_wiped" (block: P, size: usize, align: usize) -> () = pool_release_wiped::<B>(block, size, align);

                "opnew_arena_allocate_layout_1" (arena: &Arena<B>, size: usize, align: usize, or: OnFailure) -> P = arena_allocate(arena, size, align, or);
                "opnew_arena_defer" (arena: &Arena<B>, finisher: &Finisher, or: OnFailure) -> P = arena_defer(arena, finisher, or);
                "opnew_arena_reset" (arena: &Arena<B>) -> () = arena.reset();
                "opnew_arena_destroy" (arena: &Arena<B>) -> () = arena.destroy();
                "opnew_arena_usage" (arena: &Arena<B>) -> RegionUsage = arena.usage();

                "opnew_heap_create" (or: OnFailure) -> P = HeapCalls::with::<B, _>(|calls| (calls.create)(or));
                "opnew_heap_allocate" (heap: &Heap, size: usize, align: usize, or: OnFailure) -> P = HeapCalls::with::<B, _>(|calls| (calls.allocate)(heap, size, align, or));
                "opnew_heap_reset" (heap: &Heap) -> () = HeapCalls::with::<B, _>(|calls| (calls.reset)(heap));
                "opnew_heap_destroy" (heap: ::core::ptr::NonNull<Heap>) -> () = HeapCalls::with::<B, _>(|calls| (calls.destroy)(heap));
                "opnew_heap_usage" (heap: &Heap) -> RegionUsage = HeapCalls::with::<B, _>(|calls| (calls.usage)(heap));
            }

            $($extra)*
        };
    };
}

/// Exports one function under each of its names, and lists the names in a constant.
#[doc(hidden)]
#[macro_export]
macro_rules! entry_points {
    (const $list:tt; $($($name:literal)+ ($($parameter:ident: $type:ty),*) -> $result:ty = $body:expr;)*) => {
        const $list: &[&str] = &[$($(concat!($name, "\0")),+),*];
        $($crate::entry_points!(@each [$($name)+] ($($parameter: $type),*) -> $result = $body);)*
    };
    (@each [$($name:literal)+] $parameters:tt -> $result:ty = $body:expr) => {$(
        const _: () = {
            #[unsafe(export_name = $name)]
            #[unsafe(link_section = "opnew_entries")]
            unsafe extern "C" fn entry $parameters -> $result {
                // SAFETY: the caller keeps the contract of the C or C++ function of this name.
                #[allow(unused_unsafe, clippy::macro_metavars_in_unsafe)]
                unsafe { $body }
            }
        };
    )+};
}
