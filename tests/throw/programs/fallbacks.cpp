// What only the system unwinder can do exactly, and what must not change around it.
// Compiled as GNU C++14, which still has exception specifications.
#include "cases.hpp"

#include <csignal>
#include <cxxabi.h>
#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

using std::printf;

extern "C" void with_c_cleanup(void (*)());
extern "C" void __register_frame(void *);

static void fail() { throws(1); }

template <class Body> void catching(Body body) {
  try {
    Guard guard{"outer"};
    body();
  } catch (int value) {
    printf("caught %d\n", value);
  }
}

CASE(uncaught, fallback_uncaught) {
  Guard guard{"never unwound"};
  fail();
}

// GCC leaves a gap in the table of call sites. Clang writes a handler that terminates.
#ifdef __clang__
CASE(leaving_noexcept, throws_fast) {
#else
CASE(leaving_noexcept, fallback_terminate) {
#endif
  catching(opaque(+[]() noexcept { opaque(fail)(); }));
}

NOINLINE static void allows_int() throw(int) { fail(); }
NOINLINE static void allows_char() throw(char) { fail(); }

CASE(specification_met, fallback_exception_specification) { catching(allows_int); }
CASE(specification_broken, fallback_exception_specification) { catching(allows_char); }

CASE(c_frame_with_a_cleanup, fallback_unknown_personality) {
  catching([] { with_c_cleanup(fail); });
}

CASE(frame_with_rarely_saved_registers, fallback_unusual_frame) {
  struct Windows {
    NOINLINE __attribute__((ms_abi)) static void call() { opaque(fail)(), opaque(0); }
  };
  catching([] { opaque(Windows::call)(); });
}

CASE(out_of_a_signal_handler, fallback_signal_frame) {
  std::signal(SIGUSR1, [](int) { fail(); });
  catching([] { opaque((int (*)(int))raise)(SIGUSR1); });
}

CASE(within_a_handler_on_another_stack, throws_fast) {
  static char stack[1 << 16];
  stack_t alternate = {stack, 0, sizeof stack};
  struct sigaction action = {};
  action.sa_handler = [](int) { catching(fail); };
  action.sa_flags = SA_ONSTACK;
  sigaltstack(&alternate, nullptr);
  sigaction(SIGUSR1, &action, nullptr);
  raise(SIGUSR1);
}

CASE(generated_code, fallback_no_tables) {
  // push rax; call rdi; pop rcx; ret
  const unsigned char code[] = {0x50, 0xff, 0xd7, 0x59, 0xc3};
  void *page = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::memcpy(page, code, sizeof code);
  mprotect(page, 4096, PROT_READ | PROT_EXEC);
  static struct {
    // A common entry with no augmentation: the frame address is rsp + 16, above the return address.
    unsigned char common[24] = {20, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0x78, 16, 0x0c, 7, 16, 0x90, 1};
    unsigned length = 20, distance_to_common = 28;
    void *start;
    unsigned long size = sizeof code, end = 0;
  } tables;
  tables.start = page;
  __register_frame(&tables.length);
  catching([=] { ((void (*)(void (*)()))page)(fail); });
}

CASE(foreign_exception, fallback_foreign_exception) {
  static _Unwind_Exception foreign;
  std::memcpy(&foreign.exception_class, "OTHRLANG", 8);
  foreign.exception_cleanup = [](_Unwind_Reason_Code, _Unwind_Exception *) { printf("freed\n"); };
  try {
    catching([] { _Unwind_RaiseException(&foreign); });
  } catch (...) {
    printf("caught something\n");
  }
}

// glibc unwinds a thread with libgcc, whose contexts LLVM's unwinder cannot read.
#ifdef __GLIBCXX__
static void on_thread(void (*body)(), bool cancel) {
  auto start = [](void *body) -> void * {
    Guard guard{"thread"};
    try {
      catching((void (*)())body);
    } catch (abi::__forced_unwind &) {
      printf("forced\n");
      throw;
    }
    return nullptr;
  };
  pthread_t thread;
  void *result;
  pthread_create(&thread, nullptr, start, (void *)body);
  if (cancel) pthread_cancel(thread);
  pthread_join(thread, &result);
  printf("result %p\n", result);
}

CASE(thread_exit, fallback_forced_unwind) { on_thread([] { pthread_exit((void *)8); }, false); }
CASE(cancellation, fallback_forced_unwind) { on_thread([] { pause(); }, true); }
#endif

// The inner search overwrites what the outer one found. GCC 12 recovers, and so must we. GCC 16 aborts.
#if defined(_GLIBCXX_RELEASE) && _GLIBCXX_RELEASE <= 12
CASE(destructor_rethrows_the_exception_in_flight, resumes_fallback) {
  struct Inspector {
    NOINLINE ~Inspector() { catching([] { throw; }); }
  };
  catching(opaque(+[] {
    try {
      fail();
    } catch (...) {
      Inspector inspector;
      throw;
    }
  }));
}
#endif

static ucontext_t home, fiber;

static void start_fiber(void (*body)()) {
  getcontext(&fiber);
  fiber.uc_stack = {std::malloc(32 << 10), 0, 32 << 10};
  fiber.uc_link = &home;
  makecontext(&fiber, body, 0);
  swapcontext(&home, &fiber);
}

CASE(fibers_switch_in_the_midst_of_unwinding, throws_fast) {
  struct Yield {
    ucontext_t *from, *to;
    ~Yield() { swapcontext(from, to); }
  };
  start_fiber([] {
    catching([] {
      Yield yield{&fiber, &home};
      throws(2);
    });
  });
  catching([] {
    Yield yield{&home, &fiber};
    throws(3);
  });
}

CASE(uncaught_on_a_fiber, throws_fallback) { catching([] { start_fiber(fail); }); }
