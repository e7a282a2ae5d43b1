// Arguments: the workload, a number, and a plug-in built from throwers.cpp.
#include "throwers.hpp"

#include <dlfcn.h>
#include <random>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

template <class Body> bool catches(Body body) {
  try {
    body();
  } catch (const std::exception &) {
    return true;
  }
  return false;
}

static double frames(int count, bool with_destructors, decltype(throw_through) *thrower = throw_through) {
  return time_each([=](long) { return catches([=] { thrower(count, with_destructors); }); });
}

static double failing_stoi() {
  std::string text = "not a number";
  return time_each([&](long) { return catches([&] { std::printf("%d", std::stoi(text)); }); });
}

static double transport() {
  return time_each([](long) {
    std::exception_ptr carried;
    try {
      throw_through(1, false);
    } catch (...) {
      carried = std::current_exception();
    }
    return catches([&] { std::rethrow_exception(carried); });
  });
}

// Too long a sequence for the processor to learn.
static double many_functions() {
  std::vector<short> order(1 << 16);
  std::minstd_rand random;
  for (short &function : order) function = random() % FUNCTIONS;
  return time_each([&](long index) { return catches([&] { throw_from(order[index % (1 << 16)]); }); });
}

// Each thread works long enough for its start not to count.
static double threads(int count) {
  const long each = 200e6 / frames(10, true) / count;
  auto work = [=] {
    for (long round = 0; round < each; ++round) {
      if (!catches([] { throw_through(10, true); })) std::abort();
    }
  };
  double time = nanoseconds([&] {
    std::vector<std::thread> running;
    for (int thread = 0; thread < count; ++thread) running.emplace_back(work);
    for (auto &thread : running) thread.join();
  });
  return time / (each * count);
}

// Throws once from each of `count` functions, after `skipped` others.
static double first_throws(int skipped, int count) {
  auto once_each = [](int first, int end) {
    for (int function = first; function < end; ++function) {
      if (!catches([=] { throw_from(function); })) std::abort();
    }
  };
  once_each(0, skipped);
  return nanoseconds([&] { once_each(skipped, skipped + count); }) / count;
}

// It saves registers that the fast path does not restore, so the search gives up at the last moment.
NOINLINE __attribute__((ms_abi)) static void unusual_frame(int count) {
  throw_through(count, false);
  barrier();
}

static double falling_back(int count) {
  return time_each([=](long) { return catches([=] { unusual_frame(count); }); });
}

static double measure(const std::string &workload, int number, const char *plugin) {
  if (workload == "frames") return frames(number, false);
  if (workload == "destructors") return frames(number, true);
  if (workload == "stoi") return failing_stoi();
  if (workload == "transport") return transport();
  if (workload == "functions") return many_functions();
  if (workload == "threads") return threads(number);
  if (workload == "cold") return first_throws(1, FUNCTIONS - 1);
  if (workload == "first") return first_throws(0, 1);
  if (workload == "fallback") return falling_back(number);
  if (workload != "plugin") std::abort();
  return frames(number, true, (decltype(throw_through) *)dlsym(dlopen(plugin, RTLD_NOW), "throw_through"));
}

int main(int, char **argv) { std::printf("%f", measure(argv[1], std::atoi(argv[2]), argv[3])); }
