// Each workload prints the nanoseconds that one throw took.
#pragma once

#include <chrono>
#include <cstdio>
#include <cstdlib>

#define NOINLINE __attribute__((noinline))

// Keeps a call from becoming a jump, and a destructor from being removed.
inline void barrier() { asm volatile("" ::: "memory"); }

template <class Body> double nanoseconds(Body body) {
  auto start = std::chrono::steady_clock::now();
  body();
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
}

// The time of one `step`, over a batch that takes at least 20 ms. A step returns whether it went right.
template <class Step> double time_each(Step step) {
  for (long count = 1;; count *= 2) {
    long right = 0;
    double time = nanoseconds([&] {
      for (long index = 0; index < count; ++index) right += step(index);
    });
    if (right != count) std::abort();
    if (time > 20e6) return time / count;
  }
}
