// Throws with no memory left. Run under a limit.
#include "cases.hpp"

#include <link.h>
#include <new>
#include <sys/mman.h>

using std::printf;

constexpr int LIVE = 10000;
static std::exception_ptr held[LIVE];

// The stack, too, needs address space to grow.
NOINLINE static void grow_stack() { opaque(std::memset(__builtin_alloca(128 << 10), 0, 128 << 10)); }

NOINLINE static void exhaust_memory() {
  grow_stack();
  for (std::size_t size = 1 << 24; size > 1024; size /= 2) {
    while (opaque(std::malloc(size))) {}
  }
  for (std::size_t size = 1024; size > 0; size -= 8) {
    while (opaque(std::malloc(size))) {}
  }
}

static int count_rethrown() {
  int count = 0;
  for (auto &each : held) {
    try {
      std::rethrow_exception(each);
    } catch (const std::bad_alloc &) {
      ++count;
    }
  }
  return count;
}

CASE(ten_thousand_live_and_then_again, exceptions_from_reserve) {
  exhaust_memory();
  for (int round = 0; round < 3; ++round) {
    for (auto &each : held) {
      try {
        opaque(new char[200]);
      } catch (const std::bad_alloc &) {
        each = std::current_exception();
      }
    }
    printf("%d live\n", count_rethrown());
    for (auto &each : held) each = nullptr;
  }
}

CASE(large_objects, exceptions_from_reserve) {
  struct Large {
    char bytes[5000] = "large";
  };
  exhaust_memory();
  for (int round = 0; round < 1000; ++round) {
    try {
      throw Large();
    } catch (const Large &large) {
      if (round == 999) printf("%s\n", large.bytes);
    }
  }
}

CASE(past_the_reserve, exceptions_from_reserve) {
  static std::exception_ptr more[2 * LIVE];
  exhaust_memory();
  for (auto &each : more) each = std::make_exception_ptr(std::bad_alloc());
}

// Prints the size of the library's writable segment, and how many of its bytes are resident.
CASE(footprint, throws_fast) {
  for (auto &each : held) each = std::make_exception_ptr(std::bad_alloc());
  count_rethrown();
  auto report = [](dl_phdr_info *module, std::size_t, void *) {
    if (!std::strstr(module->dlpi_name, "libopnew")) return 0;
    auto *segment = module->dlpi_phdr + module->dlpi_phnum - 1;
    while (segment->p_type != PT_LOAD) --segment;
    static unsigned char pages[4096];
    mincore((void *)((module->dlpi_addr + segment->p_vaddr) & -4096), segment->p_memsz, pages);
    int resident = 0;
    for (unsigned char page : pages) resident += page & 1;
    return printf("%lu %d", segment->p_memsz, resident * 4096);
  };
  dl_iterate_phdr(report, nullptr);
}
