// A child that is forked while another thread is in dl_iterate_phdr finds the loader's lock held for ever.
#include <gnu/libc-version.h>
#include <link.h>
#include <semaphore.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <string>
#include <thread>

#include "cases.h"

namespace {

sem_t locked, forked;

void in_such_a_child(void (*body)()) {
  sem_init(&locked, 0, 0);
  sem_init(&forked, 0, 0);
  std::thread holder([] {
    dl_iterate_phdr([](dl_phdr_info*, size_t, void*) { return sem_post(&locked), sem_wait(&forked), 1; }, nullptr);
  });
  sem_wait(&locked);
  pid_t child = fork();
  if (child == 0) alarm(20), body(), _exit(0);
  sem_post(&forked);
  holder.join();
  require_child_succeeds(child);
}

}  // namespace

CASE(the_child_throws) {
  // Before that, the system's unwinder needs the lock too.
  if (strverscmp(gnu_get_libc_version(), "2.35") < 0) return;
  in_such_a_child([] {
    try {
      std::string guard(100, 'x');
      std::stoi(guard);
    } catch (const std::exception&) {
    }
  });
}

CASE(the_child_runs_out_of_memory) {
  in_such_a_child([] {
    rlimit nothing{};
    REQUIRE(setrlimit(RLIMIT_AS, &nothing) == 0);
    while (opaque(std::malloc(64))) continue;
  });
}
