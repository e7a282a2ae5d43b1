// Ways in which a report could get lost. Each case makes one mistake on the way.
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cases.hpp"

namespace {

char* volatile kept;

// Only a sweep of the heap finds this.
void damage() {
  kept = new char[10];
  hide(kept)[10] = 0;
}

void mismatch() { delete hide(new int[2]); }

long recurse(long depth) {
  char frame[512];
  return hide(true) ? recurse(depth + *hide(+frame)) + *hide(+frame) : 0;
}

__attribute__((noinline)) void lose(std::size_t size) { hide(std::malloc(size)); }

// Each number takes another path, and so makes a new stack.
__attribute__((noinline)) void allocate_by_path(unsigned path, int depth) {
  if (depth == 0) std::free(hide(std::malloc(1)));
  else if (path & 1) allocate_by_path(path >> 1, depth - 1), hide(1);
  else allocate_by_path(path >> 1, depth - 1), hide(0);
}

}  // namespace

CASE(ends_by_underscore_exit) {
  damage();
  _exit(0);
}

CASE(ends_by_quick_exit) {
  damage();
  std::quick_exit(0);
}

CASE(ends_by_exec) {
  damage();
  return execl("/bin/sh", "sh", "-c", "echo \"$@\"", "sh", "1", "2", "3", "4", nullptr);
}

CASE(ends_by_abort) {
  damage();
  std::abort();
}

CASE(ends_by_null_pointer) {
  damage();
  return *hide<int*>(nullptr);  // @stack
}

CASE(ends_by_null_call) {
  damage();
  return hide(hide<int (*)()>(nullptr)());  // @stack
}

CASE(ends_by_stack_overflow) {
  damage();
  return static_cast<int>(recurse(0));
}

CASE(ends_by_stack_overflow_in_thread) {
  pthread_t thread;
  pthread_create(&thread, nullptr, [](void*) -> void* { return damage(), recurse(0), nullptr; }, nullptr);
  return pthread_join(thread, nullptr);
}

CASE(ends_by_stack_overflow_in_idle_thread) {
  damage();
  pthread_t thread;
  pthread_create(&thread, nullptr, [](void*) -> void* { return recurse(0), nullptr; }, nullptr);
  return pthread_join(thread, nullptr);
}

CASE(ends_by_abort_after_handler) {
  damage();
  signal(SIGABRT, [](int) {});
  raise(SIGABRT);
  std::abort();  // @stack
}

CASE(ends_by_breakpoint) {
  damage();
  asm volatile("int3");
  return 0;
}

CASE(ends_by_broken_pipe) {
  damage();
  signal(SIGPIPE, SIG_DFL);
  return raise(SIGPIPE);
}

CASE(ends_with_damaged_block_lost) {
  damage();
  kept = nullptr;
  return 0;
}

CASE(children_end_amid_new_stacks) {
  signal(SIGALRM, [](int) { _exit(0); });
  for (int count = 0; count < 300; ++count) {
    if (fork() == 0) {
      std::free(hide(std::malloc(1)));
      ualarm(500 + count * 3, 0);
      for (unsigned path = 0;; ++path) allocate_by_path(path, 14);
    }
    wait(nullptr);
  }
  return 0;
}

CASE(two_threads_ask_for_scans) {
  static pthread_barrier_t barrier;
  static void* blocks[100000];
  for (void*& block : blocks) block = std::malloc(8);
  pthread_barrier_init(&barrier, nullptr, 2);
  auto ask = [](void*) -> void* {
    std::free(hide(std::malloc(1)));
    stack_t stack = {mmap(nullptr, 1 << 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 0, 1 << 16};
    REQUIRE(sigaltstack(&stack, nullptr) == 0);
    for (int turn = 0; turn < 5; ++turn) pthread_barrier_wait(&barrier), raise(62);
    return nullptr;
  };
  pthread_t thread;
  pthread_create(&thread, nullptr, ask, nullptr);
  ask(nullptr);
  return pthread_join(thread, nullptr);
}

CASE(waits_for_every_signal) {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, nullptr);
  sigset_t scan;
  sigemptyset(&scan);
  sigaddset(&scan, 62);
  sigprocmask(SIG_BLOCK, &scan, nullptr);
  raise(62);
  timespec no_time = {};
  return sigtimedwait(&all, nullptr, &no_time) == 62;
}

CASE(ends_on_tiny_signal_stack) {
  // The least that the kernel's frame fits in, and a page more.
  std::size_t size = sysconf(_SC_MINSIGSTKSZ) + 4096;
  stack_t stack = {new char[size], 0, size};
  REQUIRE(sigaltstack(&stack, nullptr) == 0);
  damage();
  return *hide<int*>(nullptr);  // @stack
}

CASE(ends_by_kill) {
  mismatch();
  return raise(SIGKILL);
}

CASE(closes_everything) {
  closefrom(0);
  REQUIRE(chdir("/") == 0);
  damage();
  return 0;
}

CASE(uses_up_descriptors) {
  rlimit limit = {64, 64};
  REQUIRE(setrlimit(RLIMIT_NOFILE, &limit) == 0);
  while (open("/dev/null", O_RDONLY) >= 0) {}
  lose(10);
  return 0;
}

CASE(child_loses_sight_of_files) {
  if (fork() == 0) {
    rlimit limit = {0, 0};
    REQUIRE(setrlimit(RLIMIT_NOFILE, &limit) == 0);
    mismatch();
    _exit(0);
  }
  return wait(nullptr) < 0;
}

CASE(child_damages_inherited_block) {
  kept = new char[10];
  if (fork() == 0) hide(kept)[10] = 0, _exit(0);
  return wait(nullptr) < 0;
}

CASE(children_inherit_damage) {
  damage();
  for (int count = 0; count < 3; ++count) {
    if (fork() == 0) _exit(0);
    wait(nullptr);
  }
  return 0;
}

CASE(spawns_without_environment) {
  char name[] = "true";
  char* arguments[] = {name, nullptr};
  REQUIRE(posix_spawnp(nullptr, name, nullptr, nullptr, arguments, arguments + 1) == 0);
  return wait(nullptr) < 0;
}

CASE(faults_in_handler_that_blocks_all) {
  struct sigaction action = {};
  sigfillset(&action.sa_mask);
  action.sa_handler = [](int) { hide(hide(kept)[32]); };
  sigaction(SIGUSR1, &action, nullptr);
  kept = new char[32];
  return raise(SIGUSR1);
}

CASE(trades_objects_with_plugin) {
  void* plugin = dlopen(Case::arguments[2], RTLD_NOW);
  delete reinterpret_cast<int* (*)(int*)>(dlsym(plugin, "trade"))(new int);
  return 0;
}

CASE(drops_privileges) {
  REQUIRE(getuid() != 0 || setuid(65534) == 0);
  lose(10);
  return 0;
}

CASE(has_own_fault_handler) {
  signal(SIGSEGV, [](int) { _exit(7); });
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, nullptr);
  long* number = new long;
  delete hide(number);
  hide(*hide(number));  // @stack
  return 0;
}

CASE(many_processes) {
  lose(1000);
  for (int count = 0; count < 200; ++count) {
    if (fork() == 0) {
      mismatch();
      std::exit(0);
    }
  }
  while (wait(nullptr) > 0) {}
  return 0;
}

CASE(unloads_plugin) {
  void* plugin = dlopen(Case::arguments[2], RTLD_NOW);
  reinterpret_cast<void (*)()>(dlsym(plugin, "leak_in_plugin"))();
  return dlclose(plugin);
}

CASE(keeps_block_in_plugin_tls) {
  void* plugin = dlopen(Case::arguments[2], RTLD_NOW);
  reinterpret_cast<void (*)()>(dlsym(plugin, "keep_in_thread_local"))();
  return 0;
}

// Leaks before a first signal, and again after it.
CASE(service) {
  lose(123);
  wipe_stack();
  std::printf("%d\n", getpid());
  std::fflush(stdout);
  pause();
  lose(4567);
  wipe_stack();
  std::puts("lost more");
  std::fflush(stdout);
  for (;;) pause();
}

CASE(stops) {
  mismatch();
  std::puts("went on");
  return 0;
}

// Leaks if its second `new` fails.
CASE(allocates_twice) {
  try {
    int* first = hide(new int[5]);
    int* second = hide(new int[7]);
    delete[] second;
    delete[] first;
  } catch (...) {
    std::puts("out of memory");
  }
  return 0;
}
