// Each step that the arguments name answers a failed allocation in its own way.
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include <new>

int* volatile sink;
pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

struct Pair {
  int* first = nullptr;
  int* second = nullptr;
  Pair() {
    first = new int;   // lost when the next fails
    second = new int;  // fails after the first
  }
  ~Pair() {
    delete first;
    delete second;
  }
};

struct Holder {
  int* value = nullptr;
  void replace() {
    delete value;
    value = new int;
  }
  ~Holder() { delete value; }
};

void allocate() {
  sink = new int;
  delete sink;
}

void step(const char* name) {
  if (!strcmp(name, "safe")) allocate();
  if (!strcmp(name, "leak")) Pair pair;
  if (!strcmp(name, "twice")) {
    Holder holder;
    holder.replace();
    holder.replace();
  }
  if (!strcmp(name, "crash")) {
    sink = new (std::nothrow) int;
    *sink = 1;
    delete sink;
  }
  if (!strcmp(name, "hang")) {
    pthread_mutex_lock(&lock);
    allocate();
    pthread_mutex_unlock(&lock);
  }
  if (!strcmp(name, "input") && getchar() == 'y') Pair pair;
  if (!strcmp(name, "seek") && fseek(stdin, -1, SEEK_END) == 0 && getchar() == 'y') Pair pair;
}

void wipe_stack() {
  volatile char dead[1 << 14];
  for (volatile char& byte : dead) byte = 0;
}

int main(int argc, char** argv) {
  for (int i = 1; i < argc; i++) {
    if (!strcmp(argv[i], "uncaught")) allocate();
    try {
      step(argv[i]);
    } catch (const std::bad_alloc&) {
      puts("caught");
    }
  }
  pthread_mutex_lock(&lock);
  wipe_stack();
}
