// Builds of this differ only in what their tables say, so that one can take another's place.
#include <csignal>
#include <cstdio>
#include <dlfcn.h>
#include <stdexcept>

#ifndef VARIANT
#define VARIANT 0
#endif

struct Guard {
  ~Guard() { std::printf("~guard %d\n", VARIANT); }
};

struct Base { int base = 10 + VARIANT; };
struct Other { int other = 20 + VARIANT; };
#if VARIANT == 0
struct Failure : Base, Other {};
#else
struct Failure : Other, Base {};
#endif

extern "C" void cleanup() { Guard guard; }

// The same instructions at the same address in each variant. Only the second has a landing pad, and
// the third differs from the first in the size of its frame.
#define TEXT(text) #text
#define VALUE_OF(macro) TEXT(macro)
asm(".set .Lhas_pad, " VALUE_OF(VARIANT) " & 1; .set .Lframe, 8 + 16 * (" VALUE_OF(VARIANT) " & 2)" R"(
  .text
  .globl pass_through
  .type pass_through, @function
pass_through:
  .cfi_startproc
  .cfi_personality 0x9b, .Lpersonality
  .cfi_lsda 0x1b, .Llsda
  sub $.Lframe, %rsp
  .cfi_adjust_cfa_offset .Lframe
  call *%rdi
.Lreturn:
  ud2
.Lpad:
  mov %rax, (%rsp)
  call cleanup@PLT
  mov (%rsp), %rdi
  call _Unwind_Resume@PLT
.Lend:
  .cfi_endproc
  .section .gcc_except_table, "a"
.Llsda:
  .byte 0xff, 0xff, 0x01, 8
  .byte 0, .Lreturn - pass_through, (.Lpad - pass_through) * .Lhas_pad, 0
  .byte .Lpad - pass_through, .Lend - .Lpad, 0, 0
  .section .data.rel.ro, "aw"
  .balign 8
.Lpersonality:
  .quad __gxx_personality_v0
  .text
)");

extern "C" __attribute__((noinline)) void fail() {
  Guard guard;
  throw Failure();
}

extern "C" void fail_and_catch() {
  try {
    fail();
  } catch (const std::exception &) {
  } catch (const Base &caught) {
    std::printf("caught %d\n", caught.base);
  }
}

static void call_and_catch(void (*through)(void (*)())) {
  try {
    through(fail);
  } catch (const Other &caught) {
    std::printf("caught %d\n", caught.other);
  }
}

// Each of these two sends a throw to the system unwinder.
extern "C" void with_c_cleanup(void (*)());

extern "C" void through_a_c_library() { call_and_catch(with_c_cleanup); }

extern "C" void through_a_signal_frame() {
  call_and_catch([](void (*)()) {
    struct sigaction action = {};
    action.sa_handler = [](int) { fail(); };
    action.sa_flags = SA_NODEFER;
    sigaction(SIGUSR1, &action, nullptr);
    int (*volatile may_throw)(int) = raise;
    may_throw(SIGUSR1);
  });
}

// Under RTLD_DEEPBIND this call goes straight to glibc.
extern "C" int close_library(void *library) { return dlclose(library); }
