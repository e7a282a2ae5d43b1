// Wrong ways to release a block.
#include <new>

#include "cases.hpp"

namespace {

int destroyed;

struct Mesh {
  long vertices[3] = {};
  ~Mesh() { REQUIRE(++destroyed <= 3); }
};

struct Empty {
  ~Empty() { REQUIRE(++destroyed == 1); }
};

struct alignas(64) Wide {
  char line[64] = {};
  ~Wide() { REQUIRE(++destroyed <= 2); }
};

struct Shape {
  int sides = 0;
};

struct Circle : Shape {
  double radius[4] = {};
};

}  // namespace

// Outside the namespace, so that the compiler must look at its vtable.
struct Widget {
  virtual ~Widget() = default;
  long id = 0;
};

CASE(new_then_free) {
  int* number = new int;    // @allocated
  std::free(hide(number));  // @stack
  return 0;
}

CASE(new_then_delete_array) {
  int* number = new int;  // @allocated
  delete[] hide(number);  // @stack
  return 0;
}

CASE(new_then_realloc) {
  int* number = new int(7);                                      // @allocated
  number = static_cast<int*>(std::realloc(hide(number), 400));  // @stack
  REQUIRE(*number == 7);
  std::free(number);
  return 0;
}

CASE(array_then_delete) {
  int* numbers = new int[10];  // @allocated
  delete hide(numbers);        // @stack
  return 0;
}

CASE(array_then_free) {
  char* text = new char[10];  // @allocated
  std::free(hide(text));      // @stack
  return 0;
}

CASE(malloc_then_delete) {
  auto* number = static_cast<int*>(std::malloc(4));  // @allocated
  delete hide(number);                               // @stack
  return 0;
}

CASE(malloc_then_delete_array) {
  auto* meshes = static_cast<Mesh*>(std::malloc(2 * sizeof(Mesh)));  // @allocated
  delete[] hide(meshes);                                             // @stack
  return 0;
}

CASE(cookie_then_delete) {
  Mesh* meshes = new Mesh[3];  // @allocated
  delete hide(meshes);         // @stack
  return 0;
}

CASE(cookie_then_free) {
  Mesh* meshes = new Mesh[3];  // @allocated
  std::free(hide(meshes));     // @stack
  return 0;
}

CASE(wide_cookie_then_delete) {
  Wide* lines = new Wide[2];  // @allocated
  delete hide(lines);         // @stack
  return 0;
}

CASE(object_then_delete_array) {
  Mesh* mesh = new Mesh;  // @allocated
  delete[] hide(mesh);    // @stack
  REQUIRE(destroyed == 1);
  return 0;
}

CASE(empty_object_then_delete_array) {
  Empty* empty = new Empty;  // @allocated
  delete[] hide(empty);      // @stack
  return 0;
}

CASE(wide_object_then_delete_array) {
  Wide* line = new Wide;  // @allocated
  delete[] hide(line);    // @stack
  return 0;
}

CASE(delete_through_base) {
  Shape* shape = new Circle;  // @allocated
  delete hide(shape);         // @stack
  return 0;
}

CASE(aligned_new_then_plain_delete) {
  void* line = operator new(64, std::align_val_t(64));  // @allocated
  operator delete(hide(line));                          // @stack
  return 0;
}

CASE(delete_twice) {
  long* number = new long;  // @allocated
  delete hide(number);      // @freed
  delete hide(number);      // @stack
  return 0;
}

CASE(delete_array_twice) {
  Mesh* meshes = new Mesh[3];  // @allocated
  delete[] hide(meshes);       // @freed
  delete[] hide(meshes);       // @stack
  return 0;
}

CASE(delete_wide_array_twice) {
  Wide* lines = new Wide[2];  // @allocated
  delete[] hide(lines);       // @freed
  delete[] hide(lines);       // @stack
  return 0;
}

CASE(free_twice_much_later) {
  void* block = std::malloc(100);  // @allocated
  std::free(hide(block));          // @freed
  for (int turn = 0; turn < 10000; ++turn) std::free(hide(std::malloc(100)));
  std::free(hide(block));  // @stack
  return 0;
}

CASE(free_large_twice) {
  void* block = std::malloc(1 << 20);  // @allocated
  std::free(hide(block));              // @freed
  std::free(hide(block));              // @stack
  return 0;
}

CASE(free_after_realloc) {
  void* block = std::malloc(10);                   // @allocated
  std::free(hide(std::realloc(hide(block), 20)));  // @freed
  std::free(hide(block));                          // @stack
  return 0;
}

CASE(delete_virtual_twice) {
  Widget* widget = new Widget;  // @allocated
  delete hide(widget);
  delete hide(widget);  // @stack
  return 0;
}

CASE(delete_stack) {
  int number = 0;
  delete hide(&number);  // @stack
  return 0;
}

CASE(free_static) {
  static char buffer[32];
  std::free(hide(+buffer));  // @stack
  return 0;
}

CASE(free_inside) {
  char* text = static_cast<char*>(std::malloc(64));  // @allocated
  std::free(hide(text) + 16);                        // @stack
  std::free(text);
  return 0;
}

CASE(free_wild) {
  std::free(hide(reinterpret_cast<void*>(0x12345670)));  // @stack
  return 0;
}
