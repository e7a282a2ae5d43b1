// Objects and exceptions whose types the profiler should name.
#include "cases.hpp"
#include <cstdlib>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

// It allocates and frees while its vtable is the base's.
struct Shape {
  NOINLINE Shape() : name(keep(std::malloc(100))) {}
  NOINLINE virtual ~Shape() { std::free(name); }
  void* name;
};

namespace geo {
template <int N> struct Mesh : Shape {
  double points[N] = {};
};
}

struct Other { virtual ~Other() = default; };
struct Both : Other, virtual Shape {};
struct Plain {
  NOINLINE explicit Plain(const std::string& text) : length(text.size()) {}
  size_t length;
};
struct Holder { Other first; long rest[3]; };
struct Record { long fields[5]; };

static Shape* shapes[100];
NOINLINE static void destroy(Shape* shape) { delete shape; }

static void types() {
  for (Shape*& shape : shapes) shape = new geo::Mesh<3>;  // site: derived
  for (Shape* shape : shapes) destroy(shape);
  for (int i = 0; i < 100; i++) destroy(new geo::Mesh<4>);  // site: short-lived
  for (Shape*& shape : shapes) shape = new Both;  // site: two bases
  for (Shape* shape : shapes) destroy(shape);
  for (int i = 0; i < 100; i++) {
    destroy(new Shape);
    ::operator delete(keep(::operator new(sizeof(Shape))));  // site: reused storage
  }
  shapes[0] = keep(new geo::Mesh<5>);  // site: immortal
  delete[] keep(new geo::Mesh<6>[4]);  // site: array
  delete keep(new Plain(std::string("short")));  // site: plain
  for (int i = 0; i < 100; i++) keep(new Holder);  // site: first member
  keep(new int(1));  // site: scalar
  for (size_t i = 0; i < 100; i++) new (keep(::operator new(64 + i))) Other;  // site: mixed
  keep(std::make_shared<geo::Mesh<7>>().get());  // site: shared
  keep(std::make_unique<Record>().get());  // site: unique
  keep(std::vector<int>(1000).data());  // site: elements
  keep(std::string(777, 'x').data());  // site: string
}

namespace app {
struct Timeout : std::runtime_error { using runtime_error::runtime_error; };
}

NOINLINE static void fail(int attempt) {
  if (attempt % 4 == 0) throw attempt;  // site: throw int
  throw app::Timeout("late");  // site: throw timeout
}

NOINLINE static void retry(int attempt) {
  try {
    fail(attempt);  // site: inner handler
  } catch (const std::exception&) {
    throw;
  }
}

static void exceptions() {
  for (int attempt = 0; attempt < 100; attempt++) {
    try {
      retry(attempt);  // site: outer handler
    } catch (...) {
    }
  }
}

static void made_exceptions() {
  try {
    throw 1;
  } catch (...) {
  }
  for (int i = 0; i < 10; i++) {
    try {
      std::rethrow_exception(std::make_exception_ptr(2u));
    } catch (...) {
    }
  }
}

struct alignas(64) Wide {
  NOINLINE ~Wide() { keep(this); }
};

NOINLINE static void forms() {
  static volatile int three = 3;
  delete keep(new (std::nothrow) Wide);
  delete[] keep(new Wide[three]);
  delete[] keep(new long[3]{2, 0, 0});  // Its first word would do for a cookie.
  std::free(keep(std::realloc(keep(std::malloc(10)), 20)));
  keep(&arguments);
}

struct Key {};
NOINLINE bool operator<(Key, Key) { return keep(std::malloc(10)); }
NOINLINE static void* markup();

int main(int, char** argv) {
  return run_case(argv, {{"types", types}, {"exceptions", exceptions}, {"forms", forms},
                         {"made-exceptions", made_exceptions},
                         {"names", [] { keep(Key{} < Key{} ? markup() : nullptr); }}});
}

#line 1 "</script><img src=x onerror=document.body.remove()>.cpp"
static void* markup() { return keep(std::malloc(2000000)); }
