#pragma once

#include <opnew/opnew.h>

#include "../cases.h"

template <class Exception, class Action> bool throws(Action action) {
  try {
    action();
  } catch (const Exception&) {
    return true;
  }
  return false;
}

inline size_t live_bytes() {
  opnew_stats stats;
  opnew_get_stats(&stats);
  return stats.live_bytes;
}

// The first run may leave what the runtimes allocate once.
template <class Action> void require_no_leak(Action action) {
  action();
  size_t before = live_bytes();
  action();
  REQUIRE(live_bytes() == before);
}
