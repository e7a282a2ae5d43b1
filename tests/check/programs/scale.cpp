// Heaps that are big, or busy.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>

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
