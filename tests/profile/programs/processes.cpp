// The ways in which a process can start others, end, and get in a profiler's way.
#include "cases.hpp"
#include <csignal>
#include <cstdlib>
#include <dlfcn.h>
#include <new>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

static void* blocks[1000];

NOINLINE static void allocate(int count, size_t size) {
  for (int i = 0; i < count; i++) blocks[i] = keep(std::malloc(size));  // site: allocate
}

template <class Work> static void in_child(Work work) {
  if (fork() == 0) {
    work();
    _exit(0);
  }
  int status;
  if (wait(&status) < 0 || status != 0) std::abort();
}

static void family() {
  allocate(1000, 1000);
  in_child([] {
    for (void* inherited : blocks) std::free(inherited);
    for (int i = 0; i < 300; i++) keep(std::malloc(10000));  // site: forked
  });
  in_child([] { execl(arguments[0], arguments[0], "ending", "return", nullptr); });
}

static void ending() {
  allocate(123, 100);
  const char* how = arguments[2];
  if (!std::strcmp(how, "kill")) raise(SIGKILL);
  if (!std::strcmp(how, "crash")) raise(SIGSEGV);
  if (!std::strcmp(how, "_exit")) _exit(7);
  if (!std::strcmp(how, "exec")) execl("/bin/true", "true", nullptr);
}

NOINLINE static void branch(int depth) {
  if (depth == 0) return std::free(keep(std::malloc(8)));  // site: leaf
  branch(depth - 1);
  branch(depth - 1);
  keep(&depth);
}

// The record must still grow, and a child must still get its own.
static void daemonize() {
  closefrom(0);
  clearenv();
  if (chdir("/") != 0 || (getuid() == 0 && setuid(65534) != 0)) std::abort();
  branch(13);
  in_child([] { allocate(5, 100); });
}

static void serve() {
  allocate(400, 1000);
  std::puts("ready");
  std::fflush(stdout);
  char end;
  if (read(0, &end, 1) == 1) allocate(100, 1000);
}

static void many_children() {
  for (int i = 0; i < 300; i++) in_child([] { allocate(2, 50); });
  serve();
}

static void fork_among_threads() {
  pthread_t thread;
  auto churn = [](void*) -> void* { for (;;) branch(12); };
  for (int i = 0; i < 2; i++) pthread_create(&thread, nullptr, churn, nullptr);
  for (int i = 0; i < 40; i++) in_child([] { allocate(10, 10); });
  _exit(0);
}

static void allocate_in_handlers() {
  static volatile int signals;
  std::signal(SIGALRM, [](int) {
    // Larger than any block of the loop below, so that the heap itself is not re-entered.
    std::free(keep(std::malloc(200)));
    if ((signals = signals + 1) == 200) std::exit(0);
  });
  std::free(keep(std::malloc(200)));
  itimerval often = {{0, 200}, {0, 200}};
  std::free(keep(std::malloc(8)));
  setitimer(ITIMER_REAL, &often, nullptr);
  for (;;) std::free(keep(std::malloc(8)));
}

// Each library is gone before the next, which the loader then puts at the same address.
static void plugins() {
  if (chdir(arguments[2]) != 0) std::abort();
  for (int round = 0; round < 6; round++) {
    void* library = dlopen(round % 2 ? "./second.so" : "./first.so", RTLD_NOW);
    auto entry = reinterpret_cast<void* (*)()>(dlsym(library, "entry"));
    std::printf("%p\n", reinterpret_cast<void*>(entry));
    for (int i = 0; i < 10; i++) std::free(entry());
    dlclose(library);
  }
}

static void small_files() {
  rlimit small = {64 << 10, 64 << 10};
  setrlimit(RLIMIT_FSIZE, &small);
  in_child([] { branch(12); });
}

static void echo_signals() {
  struct sigaction echo = {};
  echo.sa_handler = [](int signal) { dprintf(1, "%d\n", signal); };
  echo.sa_flags = SA_RESTART;
  sigfillset(&echo.sa_mask);
  for (int signal = SIGRTMIN; signal < SIGRTMIN + 5; signal++) sigaction(signal, &echo, nullptr);
  serve();
}

static void busy_children() {
  std::free(keep(std::malloc(1)));
  for (int i = 0; i < 300; i++) in_child([] { allocate(100, 100); });
}

static void die_idle() {
  keep(std::memset(keep(std::malloc(64 << 20)), 1, 64 << 20));
  usleep(700000);
  raise(SIGKILL);
}

// POSIX hands out the lowest free descriptor, which daemons rely on.
static void reopen_beside_a_thread() {
  pthread_t thread;
  auto churn = [](void*) -> void* {
    for (;;) std::free(keep(std::malloc(32)));
  };
  if (pthread_create(&thread, nullptr, churn, nullptr) != 0) std::abort();
  void* block = keep(std::memset(keep(std::malloc(300 << 20)), 1, 64 << 20));
  for (int i = 0; i < 500000; i++)
    if (close(0) != 0 || dup(1) != 0) std::abort();
  std::free(block);
}

static void small_fiber() {
  static ucontext_t home, fiber;
  std::free(keep(std::malloc(1)));
  auto* stack = static_cast<char*>(mmap(nullptr, 12288, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  if (mprotect(stack, 4096, PROT_NONE) != 0 || getcontext(&fiber) != 0) std::abort();
  fiber.uc_stack = {stack + 4096, 0, 8192};
  fiber.uc_link = &home;
  makecontext(&fiber, [] { std::free(keep(std::malloc(40))); }, 0);
  swapcontext(&home, &fiber);
}

static void seal_a_page() {
  for (int i = 0; i < 4; i++) {
    if (mprotect(operator new(1 << 16, std::align_val_t(4096)), 4096, PROT_NONE) != 0) std::abort();
    allocate(100, 100);
  }
}

// glibc has a spare word after a block of this size.
static void overrun_a_little() {
  for (int i = 0; i < 100; i++) {
    char* text = keep(static_cast<char*>(std::malloc(32)));  // site: overrun
    asm volatile("movb $0, 32(%0)" : : "r"(text) : "memory");
    std::free(text);
  }
}

int main(int, char** argv) {
  return run_case(argv, {{"family", family}, {"ending", ending}, {"daemonize", daemonize},
                         {"serve", serve}, {"many-children", many_children},
                         {"fork-among-threads", fork_among_threads},
                         {"allocate-in-handlers", allocate_in_handlers}, {"plugins", plugins},
                         {"small-files", small_files}, {"echo-signals", echo_signals},
                         {"busy-children", busy_children}, {"die-idle", die_idle},
                         {"reopen", reopen_beside_a_thread}, {"small-fiber", small_fiber},
                         {"seal-a-page", seal_a_page}, {"overrun", overrun_a_little}});
}
