// Correct programs that checkers have been known to accuse.
#include <dlfcn.h>
#include <locale.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <pwd.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <initializer_list>
#include <new>
#include <stdexcept>

#include "cases.hpp"

namespace {

struct Counted {
  long value = 0;
  ~Counted() { hide(value); }
};

struct Left {
  virtual ~Left() = default;
};
struct Right {
  virtual ~Right() = default;
};
struct Both : Left, Right {};

void* volatile kept;
volatile std::uintptr_t kept_bits;
volatile bool ready;

void* map(std::size_t length, int flags = MAP_PRIVATE) {
  void* start = mmap(nullptr, length, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0);
  REQUIRE(start != MAP_FAILED);
  return start;
}

pthread_t start(void* (*work)(void*)) {
  pthread_t thread;
  REQUIRE(pthread_create(&thread, nullptr, work, nullptr) == 0);
  return thread;
}

void start_and_await(void* (*work)(void*)) {
  start(work);
  while (!ready) usleep(100);
}

void* churn(void*) {
  void* blocks[64] = {};
  ready = true;
  for (unsigned turn = 0;; ++turn) {
    std::free(blocks[turn % 64]);
    blocks[turn % 64] = hide(std::malloc(turn * 7 % 300));
  }
}

void* watchdog(void*) {
  sleep(600);
  std::abort();
}

void expect_success(pid_t child) {
  int status;
  REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

void use_own_signal_stack(void* memory = map(1 << 16)) {
  stack_t stack = {memory, 0, 1 << 16};
  REQUIRE(sigaltstack(&stack, nullptr) == 0);
}

void handle_on_signal_stack(int number, void (*handler)(int)) {
  struct sigaction action = {};
  action.sa_handler = handler;
  action.sa_flags = SA_ONSTACK;
  REQUIRE(sigaction(number, &action, nullptr) == 0);
}

// Only its frame holds a block while `leave` runs.
__attribute__((noinline)) void hold_block_during(void (*leave)()) {
  void* volatile block = std::malloc(77);
  leave();
  std::free(block);
}

}  // namespace

CASE(interior_pointer) {
  kept = new char[100] + 57;
  return 0;
}

CASE(pointer_past_cookie) {
  static Counted* volatile arrays[2];
  arrays[0] = new Counted[3];
  arrays[1] = new Counted[hide(0)];
  return arrays[0] == arrays[1];
}

CASE(second_base) {
  kept = static_cast<Right*>(new Both);
  return 0;
}

CASE(tagged_pointer) {
  kept_bits = reinterpret_cast<std::uintptr_t>(std::malloc(1)) | 0xfffaull << 48 | 3;
  return 0;
}

CASE(unaligned_pointer) {
  struct __attribute__((packed)) Packed {
    char tag;
    Packed* next;
  };
  static Packed root;
  root.next = new Packed{1, new Packed{}};
  hide(&root);
  return 0;
}

CASE(thread_local_pointer) {
  static thread_local void* volatile own;
  own = std::malloc(10);
  start_and_await([](void*) -> void* {
    own = std::malloc(20);
    wipe_stack();
    ready = true;
    for (;;) pause();
  });
  return own == nullptr;
}

CASE(pthread_keys) {
  // glibc keeps the keys past the 32nd in a block of their own.
  for (int count = 0; count < 40; ++count) {
    pthread_key_t key;
    REQUIRE(pthread_key_create(&key, nullptr) == 0 && pthread_setspecific(key, std::calloc(1, 8)) == 0);
  }
  return 0;
}

CASE(own_mappings) {
  *static_cast<void**>(map(4096, MAP_SHARED)) = std::malloc(10);
  auto* sealed = static_cast<void**>(map(4096));
  *sealed = std::malloc(20);
  REQUIRE(mprotect(sealed, 4096, PROT_READ) == 0);
  auto* hidden = static_cast<void**>(map(4096));
  *hidden = std::malloc(25);
  REQUIRE(mprotect(hidden, 4096, PROT_NONE) == 0);
  auto* sparse = static_cast<void**>(map(std::size_t{16} << 30, MAP_PRIVATE | MAP_NORESERVE));
  sparse[std::size_t{1} << 30] = std::malloc(30);
  return 0;
}

CASE(shared_file_mapping) {
  int file = fileno(std::tmpfile());
  REQUIRE(ftruncate(file, 4096) == 0);
  *static_cast<void**>(mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)) = std::malloc(10);
  return 0;
}

CASE(mapping_past_end_of_file) {
  REQUIRE(mmap(nullptr, 1 << 16, PROT_READ | PROT_WRITE, MAP_PRIVATE, fileno(std::tmpfile()), 0) != MAP_FAILED);
  return 0;
}

CASE(coroutine_stacks) {
  static ucontext_t caller, coroutines[2];
  static int current;
  void* stacks[] = {map(1 << 16), std::malloc(1 << 16)};
  for (current = 0; current < 2; ++current) {
    getcontext(&coroutines[current]);
    coroutines[current].uc_stack = {stacks[current], 0, 1 << 16};
    auto body = [] {
      void* volatile block = std::malloc(10);
      swapcontext(&coroutines[current], &caller);
      std::free(block);
    };
    makecontext(&coroutines[current], body, 0);
    swapcontext(&caller, &coroutines[current]);
  }
  return 0;
}

CASE(coroutine_stack_in_frame) {
  static ucontext_t caller, coroutine;
  char stack[1 << 16];
  getcontext(&coroutine);
  coroutine.uc_stack = {stack, 0, sizeof stack};
  makecontext(&coroutine, [] { std::exit(0); }, 0);
  hold_block_during([] { swapcontext(&caller, &coroutine); });
  return *hide(+stack);
}

CASE(signal_stack_in_frame) {
  char stack[1 << 16];
  use_own_signal_stack(stack);
  handle_on_signal_stack(SIGUSR1, [](int) { _exit(0); });
  hold_block_during([] { raise(SIGUSR1); });
  return *hide(+stack);
}

CASE(deep_handler_without_signal_stack) {
  kept = std::malloc(10);
  handle_on_signal_stack(SIGUSR1, [](int) {
    char frame[1 << 20];
    for (std::size_t index = sizeof frame; index-- > 0;) hide(+frame)[index] = 1;
  });
  return raise(SIGUSR1);
}

CASE(result_of_unjoined_thread) {
  static volatile long id;
  kept_bits = start([](void*) { return id = syscall(SYS_gettid), std::malloc(55); });
  while (id == 0 || syscall(SYS_tgkill, getpid(), id, 0) == 0) usleep(100);
  return 0;
}

CASE(wide_register_of_running_thread) {
  kept = std::malloc(10);
  if (!__builtin_cpu_supports("avx")) return 0;
  start_and_await([](void*) -> void* {
    auto bits = hide(~reinterpret_cast<std::uintptr_t>(std::malloc(10)));
    wipe_stack();
    asm volatile(
        "not %0; vmovq %0, %%xmm1; xor %0, %0; vinsertf128 $1, %%xmm1, %%ymm2, %%ymm2; vpxor %%xmm1, %%xmm1, %%xmm1;"
        "movb $1, %1; 1: pause; jmp 1b"
        : "+r"(bits), "=m"(ready));
    return nullptr;
  });
  return 0;
}

CASE(kernel_thread_of_io_uring) {
  kept = std::malloc(10);
  unsigned parameters[30] = {0, 0, /* IORING_SETUP_SQPOLL */ 2};
  syscall(SYS_io_uring_setup, 8, parameters);
  return 0;
}

CASE(threads_cancelled_while_waiting) {
  auto await_signal = [](void*) -> void* {
    sigset_t none;
    sigemptyset(&none);
    for (int number;;) sigwait(&none, &number);
  };
  auto await_input = [](void*) -> void* {
    int ends[2];
    char byte;
    for (REQUIRE(pipe(ends) == 0);;) hide(read(ends[0], &byte, 1));
  };
  for (pthread_t thread : {start(await_signal), start(await_input)}) {
    REQUIRE(pthread_cancel(thread) == 0 && pthread_join(thread, nullptr) == 0);
  }
  return 0;
}

CASE(failed_exec_wakes_no_thread) {
  start([](void*) -> void* {
    for (int turn = 0; turn < 20; ++turn) usleep(1000), execlp("no such program", "", nullptr);
    return nullptr;
  });
  return poll(nullptr, 0, 30);
}

CASE(exec_wakes_no_thread) {
  for (int i = 0; i < 8; ++i) start(watchdog);
  usleep(20000);
  return execl("/bin/true", "true", nullptr);
}

// The last handler runs after the checker's, and needs a thread that sleeps at that time.
CASE(exit_waits_for_sleeping_thread) {
  static pthread_t sleeper = start([](void*) -> void* {
    while (!ready) REQUIRE(usleep(50000) == 0);
    return nullptr;
  });
  cookie_io_functions_t joining = {};
  joining.write = [](void*, const char*, std::size_t length) -> ssize_t {
    ready = true;
    return pthread_join(sleeper, nullptr) == 0 ? length : 0;
  };
  usleep(10000);
  return std::fputs("flushed at exit", fopencookie(nullptr, "w", joining)) < 0;
}

CASE(scan_on_demand_wakes_no_thread) {
  pthread_t sleeper = start([](void*) -> void* { return poll(nullptr, 0, 200) == 0 ? nullptr : map(1); });
  usleep(20000);
  if (std::getenv("OPNEW_CHECK")) raise(62);
  void* woken;
  return pthread_join(sleeper, &woken) != 0 || woken;
}

CASE(thread_waits_for_every_bit) {
  start_and_await([](void*) -> void* {
    sigset_t all;
    std::memset(&all, 0xff, sizeof all);
    for (ready = true;;) sigwaitinfo(&all, nullptr);
  });
  return usleep(10000);
}

CASE(locked_memory) {
  void* secret = hide(std::malloc(64));
  REQUIRE(mlock(secret, 64) == 0);
  std::free(secret);
  // Only a privileged process may lock as much as the checker maps.
  if (geteuid() == 0 && mlockall(MCL_FUTURE | MCL_ONFAULT) == 0) std::free(hide(std::malloc(300000)));
  return 0;
}

CASE(supplied_stack_put_to_another_use) {
  auto* area = static_cast<void**>(map(1 << 18));
  pthread_attr_t attributes;
  pthread_t thread;
  REQUIRE(mprotect(area, 4096, PROT_NONE) == 0 && pthread_attr_init(&attributes) == 0);
  REQUIRE(pthread_attr_setstack(&attributes, area, 1 << 18) == 0);
  REQUIRE(pthread_create(&thread, &attributes, [](void* none) { return none; }, nullptr) == 0);
  REQUIRE(pthread_join(thread, nullptr) == 0);
  area[1000] = std::malloc(48);
  return 0;
}

CASE(older_forms_of_signal) {
  kept = std::malloc(1);
  for (const char* name : {"sigset", "bsd_signal", "ssignal", "sysv_signal"}) {
    auto set = reinterpret_cast<decltype(&signal)>(dlsym(RTLD_DEFAULT, name));
    REQUIRE(set(SIGTERM, SIG_IGN) == SIG_DFL && set(SIGTERM, SIG_DFL) == SIG_IGN);
  }
  return 0;
}

CASE(signal_ends_sigsuspend) {
  kept = std::malloc(10);
  pid_t child = fork();
  if (child == 0) {
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, SIGTERM);
    sigprocmask(SIG_BLOCK, &mask, nullptr);
    raise(SIGTERM);
    sigemptyset(&mask);
    sigsuspend(&mask);
    _exit(0);
  }
  int status;
  REQUIRE(waitpid(child, &status, 0) == child && WIFSIGNALED(status));
  return 0;
}

CASE(stack_of_thread_that_blocks_signals) {
  start_and_await([](void*) -> void* {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    void* volatile block = std::malloc(10);
    ready = true;
    sleep(1000);
    std::free(block);
    std::abort();
  });
  return 0;
}

CASE(register_of_running_thread) {
  start_and_await([](void*) -> void* {
    // Memory only ever holds the pointer inverted.
    auto bits = hide(~reinterpret_cast<std::uintptr_t>(std::malloc(10)));
    wipe_stack();
    asm volatile("not %0; movb $1, %1; 1: pause; jmp 1b" : "+r"(bits), "=m"(ready));
    return nullptr;
  });
  return 0;
}

CASE(local_of_caller_of_exit) {
  void* block = hide(std::malloc(10));
  if (hide(true)) hide<void (*)(int)>(std::exit)(0);
  std::free(block);
  return 1;
}

CASE(threads_allocating_at_exit) {
  for (int count = 0; count < 4; ++count) start_and_await(churn);
  usleep(20000);
  return 0;
}

CASE(main_thread_exits_first) {
  kept = std::malloc(10);
  start([](void*) -> void* { return usleep(20000), nullptr; });
  pthread_exit(nullptr);
}

CASE(many_short_threads) {
  for (int count = 0; count < 2000; ++count) {
    pthread_join(start([](void*) -> void* { return delete hide(new int), nullptr; }), nullptr);
  }
  return 0;
}

CASE(smallest_thread_stack) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  REQUIRE(pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN) == 0);
  pthread_t thread;
  REQUIRE(pthread_create(&thread, &attributes, [](void*) -> void* { return delete hide(new int), nullptr; }, nullptr) == 0);
  return pthread_join(thread, nullptr);
}

CASE(heap_around_a_vast_reservation) {
  kept = std::malloc(1 << 20);
  hide(mmap(nullptr, std::size_t{64} << 40, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  *static_cast<void**>(kept) = std::malloc(200 << 20);
  return 0;
}

CASE(blocks_of_the_runtimes) {
  setlocale(LC_ALL, "C.UTF-8");
  hide(getpwuid(0));
  hide(dlopen("no such library", RTLD_NOW));
  setenv("A_NEW_VARIABLE", "1", 1);
  std::puts(std::strerror(12345));
  try {
    throw std::runtime_error("a message that is too long to be stored in place");
  } catch (const std::exception&) {
  }
  return 0;
}

CASE(fork_beside_busy_threads) {
  for (int count = 0; count < 2; ++count) start_and_await(churn);
  for (int count = 0; count < 20; ++count) {
    pid_t child = fork();
    if (child == 0) {
      for (int size = 0; size < 3000; ++size) std::free(hide(std::malloc(size)));
      pthread_join(start([](void*) -> void* { return delete hide(new int), nullptr; }), nullptr);
      std::exit(0);
    }
    expect_success(child);
  }
  return 0;
}

CASE(vfork_and_spawn) {
  char* text = hide(new char[10]);
  pid_t child = vfork();
  if (child == 0) _exit(0);
  expect_success(child);
  REQUIRE(std::system("true") == 0);
  delete[] text;
  return 0;
}

CASE(protected_blocks) {
  void** sealed;
  REQUIRE(posix_memalign(reinterpret_cast<void**>(&sealed), 4096, 100) == 0);
  *sealed = std::malloc(10);
  kept = sealed;
  REQUIRE(mprotect(sealed, 4096, PROT_NONE) == 0);

  char* stack = hide(new char[3 * 4096]);
  REQUIRE(mprotect(stack + (-reinterpret_cast<std::uintptr_t>(stack) & 4095), 4096, PROT_NONE) == 0);
  delete[] stack;
  return 0;
}

CASE(page_aligned_blocks_share_mappings) {
  static void* blocks[4000];
  for (void*& block : blocks) block = valloc(100);
  for (int index = 0; index < 4000; index += 2) {
    REQUIRE(index > 10 || mprotect(blocks[index], 4096, PROT_NONE) == 0);
    std::free(blocks[index]);
  }
  std::FILE* maps = std::fopen("/proc/self/maps", "r");
  int mappings = 0;
  for (int letter; (letter = std::fgetc(maps)) != EOF;) mappings += letter == '\n';
  // A kernel without guard regions needs mappings for guard pages.
  REQUIRE(mappings < 400 || madvise(map(4096), 4096, /* MADV_GUARD_INSTALL */ 102) != 0);
  return 0;
}

CASE(short_arrays_of_bytes_are_aligned) {
  for (std::size_t size = 8; size < 16; ++size) {
    char* bytes = hide(new char[size]);
    REQUIRE(reinterpret_cast<std::uintptr_t>(bytes) % 8 == 0);
    delete[] bytes;
  }
  return 0;
}

CASE(less_arrives_than_was_asked_for) {
  int ends[2];
  REQUIRE(pipe(ends) == 0 && write(ends[1], "abca\0b\nxyz", 10) == 10 && close(ends[1]) == 0);
  char* text = hide(new char[5]);
  std::FILE* stream = fdopen(ends[0], "r");
  REQUIRE(std::fread(text, 1, 3, stream) == 3);
  REQUIRE(std::fgets(text, hide(100), stream) == text && std::memcmp(text, "a\0b\n", 5) == 0);
  REQUIRE(std::fread(text, 1, hide(100), stream) == 3 && text[2] == 'z');
  REQUIRE(read(ends[0], text, hide(100)) == 0);
  delete[] text;
  return 0;
}

CASE(all_of_usable_size) {
  for (std::size_t size = 0; size < 600000; size = size * 5 / 4 + 1) {
    void* block = std::malloc(size);
    REQUIRE(malloc_usable_size(block) >= size);
    std::memset(hide(block), 1, malloc_usable_size(block));
    std::free(hide(block));
  }
  return 0;
}

CASE(every_size_and_alignment) {
  for (std::size_t align = 1; align <= 1 << 22; align *= 2) {
    for (std::size_t size : {0, 1, 15, 16, 17, 4079, 4080, 4096, 70000, 131072, 262112, 262113}) {
      auto* block = static_cast<char*>(hide(operator new(size, std::align_val_t(align))));
      REQUIRE(reinterpret_cast<std::uintptr_t>(block) % (size >= 16 && align < 16 ? 16 : align) == 0);
      std::memset(block, 0xfa, size);
      operator delete(hide(block), size, std::align_val_t(align));
    }
  }
  return 0;
}

CASE(calloc_on_reused_memory) {
  for (int turn = 0; turn < 20000; ++turn) {
    auto* words = hide(static_cast<long*>(std::calloc(300, 8)));
    REQUIRE(words[0] == 0 && words[299] == 0);
    words[0] = words[299] = 1;
    std::free(hide(words));
  }
  return 0;
}

CASE(realloc_in_small_steps) {
  char* text = nullptr;
  std::size_t size = 0;
  for (; size < 4 << 20; size += size < 400000 ? 4001 : 40001) {
    text = hide(static_cast<char*>(std::realloc(text, size + 1)));
    text[size] = 'x';
  }
  REQUIRE(text[0] == 'x' && text[4001] == 'x');
  REQUIRE(hide(std::realloc(hide(text), hide(SIZE_MAX - 5))) == nullptr && errno == ENOMEM);
  std::free(text);
  return 0;
}

CASE(comparisons_that_stop_early) {
  char* text = hide(strdup("ab"));
  REQUIRE(std::strncmp(text, hide("ab"), hide(100)) == 0 && std::strcmp(text, hide("abcdef")) < 0);
  REQUIRE(strnlen(text, hide(100)) == 2);
  char copy[8];
  REQUIRE(std::strcmp(std::strncpy(copy, text, hide(sizeof copy)), "ab") == 0 && copy[7] == 0);
  std::memcpy(text + 3, copy, hide(0));
  std::free(text);
  return 0;
}

CASE(handles_own_faults) {
  static char* page = static_cast<char*>(hide(valloc(4096)));
  auto unprotect = [](int) { mprotect(page, 4096, PROT_READ | PROT_WRITE); };
  REQUIRE(signal(SIGSEGV, unprotect) == SIG_DFL && signal(SIGTERM, SIG_DFL) == SIG_DFL);
  struct sigaction action;
  REQUIRE(sigaction(SIGSEGV, nullptr, &action) == 0 && action.sa_handler == +unprotect);
  mprotect(page, 4096, PROT_NONE);
  *hide(page) = 1;
  return *hide(page) - 1;
}

CASE(small_address_space) {
  rlimit limit = {400 << 20, 400 << 20};
  REQUIRE(setrlimit(RLIMIT_AS, &limit) == 0);
  for (int turn = 0; turn < 50; ++turn) delete[] hide(new char[100 << 20]);
  return 0;
}
