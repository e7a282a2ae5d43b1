// What generated programs are made of.
#pragma once

#include <cstdio>
#include <exception>

#define EXPORTED __attribute__((visibility("default")))

using Function = long(long, long, long, long, long, long, long, long);

struct World {
  Function *functions[256];
  unsigned long random;
  // Calls left in this round.
  int fuel;
  long serial, throws;
  std::exception_ptr kept;
};

extern EXPORTED World world;

EXPORTED long below(long bound);
EXPORTED void note(const char *event, int place, long value);

struct Guard {
  int place;
  ~Guard() { note("leave", place, std::uncaught_exceptions()); }
};

// Each base class has one, so a wrongly adjusted pointer shows in the log.
struct Serial {
  long number = ++world.serial;
  ~Serial() { note("destroy", 0, number); }
};

template <class Body> struct OnExit {
  Body body;
  ~OnExit() { body(); }
};
template <class Body> OnExit(Body) -> OnExit<Body>;

#define THROW(...) (++world.throws, throw __VA_ARGS__)
