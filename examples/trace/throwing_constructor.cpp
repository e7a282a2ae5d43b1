// When a constructor throws, the compiler frees the object's memory and runs no destructor.
#include <cstdio>

struct Refused {};

struct Connection {
  Connection() { throw Refused{}; }
  ~Connection() { std::puts("never printed"); }
  int socket = -1;
};

int main() {
  try {
    new Connection;
  } catch (const Refused&) {
    std::puts("caught");
  }
}
