// Heaps that are big, or busy.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstddef>
#include <new>

#include "cases.hpp"

namespace {

struct Link {
  Link* next;
  long value;
};

Link* volatile list;

void build_list() {
  for (long count = std::atol(Case::arguments[2]); count > 0; --count) list = new Link{list, count};
}

}  // namespace

CASE(live_list_and_one_leak) {
  build_list();
  hide(new char[99]);
  return 0;
}

CASE(lost_list) {
  build_list();
  list = nullptr;
  return 0;
}

CASE(read_past_newest_of_many) {
  build_list();
  hide(hide(list)[1].value);  // @stack
  return 0;
}

CASE(read_past_late_site_after_many) {
  build_list();
  Link* late = new Link{};
  hide(hide(late)[1].value);  // @stack
  delete late;
  return 0;
}

CASE(read_after_delete_after_churn) {
  for (int turn = 0; turn < 400000; ++turn) delete hide(new Link);
  Link* link = new Link{};
  delete hide(link);
  hide(hide(link)->value);  // @stack
  return 0;
}

// After an allowance, large blocks are poisoned and used again instead of fenced.
CASE(write_after_free_of_busy_large_block) {
  char* block = nullptr;
  for (int turn = 0; turn < 1000; ++turn) {
    block = hide(static_cast<char*>(std::calloc(1 << 20, 1)));
    REQUIRE(block[0] == 0 && block[999999] == 0);
    block[0] = block[999999] = 1;
    std::free(hide(block));
  }
  hide(block)[100] = 1;
  return 0;
}

// Writes one zero byte, at the place that the next argument names, for each of 1,000 sizes.
CASE(one_byte_at_every_size) {
  char place = *Case::arguments[2];
  for (std::size_t turn = 1; turn <= 1000; ++turn) {
    std::size_t size = turn <= 700 ? turn : (turn - 700) * 1001;
    char* block = hide(new char[size]);
    if (place == 'a') block[size] = 0;
    if (place == 'b') block[-1] = 0;
    delete[] hide(block);
    if (place == 'f') hide(block)[size - 1] = 0;
  }
  return 0;
}

CASE(runaway_write) {
  char* text = new char[std::atol(Case::arguments[2])];
  list = new Link{};
  list->next = reinterpret_cast<Link*>(new char[200]);
  for (long index = 0;; ++index) hide(text)[index] = 'x';  // @stack
}

CASE(write_into_padding) {
  char* line = static_cast<char*>(operator new(100, std::align_val_t(64)));
  hide(line)[100] = 1;
  operator delete(line, std::align_val_t(64));
  return 0;
}

CASE(racing_releases) {
  static void* volatile block;
  static std::atomic<int> offered, released;
  static auto await = [](std::atomic<int>& turn, int wanted) {
    for (int spins = 0; turn < wanted; ++spins) {
      if (spins > 5000) sched_yield();
    }
  };
  auto rival = [](void*) -> void* {
    for (int turn = 1; turn <= 5000; released = turn++) await(offered, turn), std::free(block);
    return nullptr;
  };
  pthread_t thread;
  pthread_create(&thread, nullptr, rival, nullptr);
  for (int turn = 1; turn <= 5000; await(released, turn++)) {
    block = std::malloc(24);
    offered = turn;
    for (int delay = 0; delay < turn % 500; ++delay) hide(delay);
    std::free(block);
  }
  return pthread_join(thread, nullptr);
}

CASE(realloc_byte_by_byte) {
  void* block = std::malloc(5000);
  int moves = 0;
  for (int step = -300000; step < 300000; ++step) {
    void* before = hide(block);
    block = std::realloc(block, 305000 - std::abs(step));
    REQUIRE((moves += block != before) < 100);
  }
  std::free(block);
  return 0;
}

CASE(throws_with_no_addresses_left) {
  rlimit limit = {100 << 20, 100 << 20};
  REQUIRE(setrlimit(RLIMIT_AS, &limit) == 0);
  while (mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED) {}
  try {
    hide(new char[1 << 20]);
  } catch (const std::bad_alloc&) {
    return 0;
  }
  return 1;
}

CASE(no_signal_can_be_queued) {
  static std::atomic<bool> ready;
  rlimit limit = {0, 0};
  REQUIRE(setrlimit(RLIMIT_SIGPENDING, &limit) == 0);
  auto hold = [](void*) -> void* {
    void* volatile block = std::malloc(44);
    ready = true;
    return pause(), block;
  };
  pthread_t thread;
  pthread_create(&thread, nullptr, hold, nullptr);
  while (!ready) usleep(100);
  return 0;
}

// Threads hand blocks to each other through shared cells.
CASE(threads_swap_blocks) {
  static void* cells[1024];
  auto work = [](void* seed) -> void* {
    auto state = reinterpret_cast<std::size_t>(seed);
    for (long turn = std::atol(Case::arguments[3]); turn > 0; --turn) {
      state = state * 6364136223846793005 + 1442695040888963407;
      void* block = std::malloc(state >> 55);
      std::free(__atomic_exchange_n(&cells[(state >> 32) % 1024], block, __ATOMIC_ACQ_REL));
    }
    return nullptr;
  };
  pthread_t threads[64];
  long count = std::atol(Case::arguments[2]);
  for (long index = 0; index < count; ++index) pthread_create(&threads[index], nullptr, work, &cells[index]);
  for (long index = 0; index < count; ++index) pthread_join(threads[index], nullptr);
  return 0;
}

// Runs a command as on a kernel before 6.13, where `madvise` does not know guard regions.
CASE(without_guard_regions) {
  constexpr unsigned guard_install = 102;
  sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_madvise, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[2])),
      BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, guard_install, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EINVAL),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  sock_fprog filter = {sizeof rules / sizeof *rules, rules};
  REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
  return execv(Case::arguments[2], Case::arguments + 2);
}
