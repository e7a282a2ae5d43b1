// Cases that each need one of the options of `opnew run`.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <initializer_list>
#include <new>
#include <thread>

#include "cases.h"

namespace {

constexpr int secret = 0xa7;

// Reads released memory through the kernel, which fails where it is gone instead of faulting.
bool secret_remains(const void* block, std::size_t size) {
  static unsigned char copy[4096];
  unsigned char run_of_secret[4];
  std::memset(run_of_secret, secret, sizeof run_of_secret);
  int memory = open("/proc/self/mem", O_RDONLY);
  REQUIRE(memory >= 0);
  bool found = false;
  for (std::size_t offset = 0; offset < size && !found; offset += sizeof copy) {
    std::size_t wanted = size - offset < sizeof copy ? size - offset : sizeof copy;
    ssize_t length = pread(memory, copy, wanted, reinterpret_cast<off_t>(block) + offset);
    found = length > 0 && memmem(copy, length, run_of_secret, sizeof run_of_secret);
  }
  close(memory);
  return found;
}

void* free_block(void* block) {
  std::free(block);
  return nullptr;
}

}  // namespace

CASE(released_memory_holds_no_secret) {
  for (std::size_t size : {8, 24, 200, 5000, 100'000, 2'000'000, 50'000'000}) {
    void* block = filled(size, secret);
    REQUIRE(secret_remains(block, size));
    std::free(opaque(block));
    REQUIRE(!secret_remains(block, size));

    block = std::memset(::operator new(size), secret, size);
    ::operator delete(opaque(block), size);
    REQUIRE(!secret_remains(block, size));

    on_thread(free_block, block = filled(size, secret));
    REQUIRE(!secret_remains(block, size));

    for (std::size_t new_size : {size * 3, size / 3}) {
      block = filled(size, secret);
      std::free(std::realloc(opaque(block), new_size));
      REQUIRE(!secret_remains(block, size));
    }
  }
}

CASE(a_limit_of_16_mib_holds_and_recovers) {
  static void* blocks[32 * MiB / 256];
  for (std::size_t size : {256 * KiB, std::size_t{256}, MiB}) {
    std::size_t count = 0;
    while (count < COUNT(blocks) && (blocks[count] = std::malloc(size))) ++count;
    REQUIRE(errno == ENOMEM && count * size > 14 * MiB && count * size <= 16 * MiB);
    REQUIRE(!opaque(std::realloc(opaque(blocks[0]), 3 * MiB)) && !opaque(std::calloc(3, MiB)));
    while (count > 0) std::free(blocks[--count]);
  }
  blocks[0] = filled(10 * MiB, 1);
  std::set_new_handler([] {
    std::free(blocks[0]);
    std::set_new_handler(nullptr);
  });
  opaque(new char[10 * MiB]);
  try {
    opaque(new char[10 * MiB]);
    REQUIRE(false);
  } catch (const std::bad_alloc&) {
    REQUIRE(!std::get_new_handler());
  }
}

CASE(huge_requests_are_refused_while_a_thread_allocates) {
  std::atomic<long> rounds = 0;
  std::thread small([&] {
    while (++rounds < 300'000) std::free(opaque(std::malloc(16)));
  });
  while (rounds < 300'000) REQUIRE(!opaque(std::malloc(opaque_size(std::size_t{1} << 50))));
  small.join();
}

CASE(a_daemon_keeps_no_copy_of_standard_error) {
  pid_t child = fork();
  if (child == 0) {
    struct stat original, other;
    REQUIRE(fstat(2, &original) == 0);
    for (int file = 3; file < 1024; ++file)
      REQUIRE(fstat(file, &other) != 0 || other.st_ino != original.st_ino || other.st_dev != original.st_dev);
    _exit(0);
  }
  require_child_succeeds(child);
}

CASE(nothing_is_allocated) {}

CASE(a_thousand_blocks_of_a_thousand_bytes_are_allocated_twice) {
  static char* blocks[1000];
  for (int round = 0; round < 2; ++round) {
    for (char*& block : blocks) block = static_cast<char*>(opaque(new char[1000]));
    for (char* block : blocks) delete[] block;
  }
}
