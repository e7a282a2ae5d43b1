// Makes the mistakes that its arguments name. Tests find lines by their closing comments.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <memory>
#include <vector>

// Hides where a pointer came from, so that the compiler neither warns nor removes the mistake.
template <class T>
[[gnu::noinline]] T* hide(T* pointer) {
  asm volatile("" : "+r"(pointer) : : "memory");
  return pointer;
}

struct Mesh {
  long vertices[3];
  ~Mesh() { hide(this); }
};

struct Scene {
  Mesh* meshes;
  void load() {
    meshes = hide(new Mesh[3]);  // array allocated
  }
  void clear() {
    delete meshes;  // array deleted
  }
};

struct Shape {
  int sides = 0;
};
struct Circle : Shape {
  double centre[4] = {};
};

struct Child;
struct Parent {
  std::shared_ptr<Child> child;
};
struct Child {
  std::shared_ptr<Parent> parent;
};

struct Failure {};
struct Parser {
  char* buffer = new char[100];
  Parser() {
    throw Failure();  // constructor throws
  }
  ~Parser() { delete[] buffer; }
};
struct Flusher {
  char* buffer;
  Flusher() : buffer(new char[200]) {}
  ~Flusher() noexcept(false) {
    if (hide(buffer)) throw Failure();
    delete[] buffer;
  }
};

struct Node {
  Node* next;
};
long table[4];

void mismatch() {
  Scene scene;
  scene.load();
  scene.clear();
}

void wrong_size() {
  Circle* circle = new Circle;
  std::unique_ptr<Shape> shape(hide<Shape>(circle));
}

void twice() {
  int* number = new int;  // number allocated
  int* again = hide(number);
  delete number;  // first delete
  delete again;   // second delete
}

void invalid() { delete hide(table); }

void overrun() {
  int* numbers = hide(new int[10]);
  numbers[10] = 1;  // writes past the end
  delete[] numbers;
}

void underrun() {
  char* text = hide(new char[32]);
  text[-1] = 1;  // writes before the start
  delete[] text;
}

void stale() {
  std::vector<int> numbers(4);
  int* first = hide(numbers.data());
  numbers.resize(100);
  *first = 1;  // writes after release
}

void bad_read() {
  long* numbers = hide(new long[2]());
  printf("%d\n", numbers[2] == 1);
  delete[] numbers;
}

void leak() {
  for (int i = 0; i < 3; i++) {
    Node* tail = new Node{nullptr};
    hide(new Node{tail});  // list allocated
  }
}

void big_leak() { hide(malloc(5000)); }

void cycle() {
  auto parent = std::make_shared<Parent>();
  parent->child = std::make_shared<Child>();
  parent->child->parent = parent;
}

struct Link {
  std::shared_ptr<Link> next;
};

void ring() {
  std::shared_ptr<Link> first(new Link);
  first->next.reset(new Link);
  first->next->next = first;
}

template <class T>
void build_and_drop() {
  try {
    T object;
  } catch (Failure&) {
  }
}

void keep() {
  static void* volatile kept;
  if (!kept) kept = malloc(77);
}

void crash() {
  *hide<int>(nullptr) = 1;  // crashes
}

void forked() {
  if (pid_t child = fork()) {
    waitpid(child, nullptr, 0);
    _exit(0);
  }
}

void pause_for_input() {
  printf("%d\n", getpid());
  fflush(stdout);
  getchar();
}

void wipe_stack() {
  char dead[1 << 14];
  memset(hide(dead), 0, sizeof dead);
}

int main(int argc, char** argv) {
  const struct {
    const char* name;
    void (*run)();
  } cases[] = {
      {"mismatch", mismatch},
      {"wrong-size", wrong_size},
      {"twice", twice},
      {"invalid", invalid},
      {"overrun", overrun},
      {"underrun", underrun},
      {"stale", stale},
      {"bad-read", bad_read},
      {"leak", leak},
      {"big-leak", big_leak},
      {"cycle", cycle},
      {"ring", ring},
      {"constructor", build_and_drop<Parser>},
      {"destructor", build_and_drop<Flusher>},
      {"keep", keep},
      {"crash", crash},
      {"fork", forked},
      {"pause", pause_for_input},
      {"nap", [] { usleep(1200000); }},
      {"fail", [] { exit(7); }},
  };
  for (int i = 1; i < argc; i++) {
    for (auto& each : cases)
      if (strcmp(argv[i], each.name) == 0) each.run();
    wipe_stack();
  }
}
