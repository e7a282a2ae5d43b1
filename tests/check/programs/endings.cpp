// Ways in which a report could get lost. Each case makes one mistake on the way.
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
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
