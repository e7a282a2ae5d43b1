// What compilers do around `new` when a constructor throws.
#include "cases.hpp"

#include <initializer_list>
#include <new>

using std::printf;
using std::size_t;

static void *last_block;

static void *allocate(const char *form, size_t size, size_t alignment = 16) {
  printf("%s %zu\n", form, size);
  return last_block = aligned_alloc(alignment, (size + alignment - 1) / alignment * alignment);
}

NOINLINE static void release(const char *form, void *block) {
  printf("%s of %s block\n", form, block == last_block ? "the same" : "ANOTHER");
  std::free(block);
}

struct Tag {};

void *operator new(size_t size) { return allocate("new", size); }
void *operator new[](size_t size) { return allocate("new[]", size); }
void *operator new(size_t size, std::align_val_t to) { return allocate("aligned new", size, size_t(to)); }
void *operator new(size_t size, Tag) { return allocate("tagged new", size); }
void operator delete(void *block) noexcept { release("delete", block); }
void operator delete(void *block, size_t) noexcept { release("sized delete", block); }
void operator delete[](void *block) noexcept { release("delete[]", block); }
void operator delete[](void *block, size_t) noexcept { release("sized delete[]", block); }
void operator delete(void *block, std::align_val_t) noexcept { release("aligned delete", block); }
void operator delete(void *block, size_t, std::align_val_t) noexcept { release("aligned delete", block); }
void operator delete(void *block, Tag) noexcept { release("tagged delete", block); }

// Fails once `allowed` of them have been built.
struct Fragile {
  static inline int allowed, built;
  int number = built++;
  Fragile() {
    if (number == allowed) throws(number);
    printf("built %d\n", number);
  }
  ~Fragile() { printf("destroyed %d\n", number); }
};

struct alignas(64) Aligned : Fragile {};

struct OwnOperators : Fragile {
  static void *operator new[](size_t size) { return allocate("class new[]", size); }
  static void operator delete[](void *block, size_t size) {
    printf("%zu bytes, ", size);
    release("class delete[]", block);
  }
};

template <class Expression> void failing_after(int allowed, Expression expression) {
  Fragile::allowed = allowed, Fragile::built = 0;
  try {
    opaque(expression());
  } catch (int number) {
    printf("caught %d\n", number);
  }
}

CASE(single_objects_are_released, throws_fast) {
  failing_after(0, [] { return new Fragile; });
  failing_after(0, [] { return new Aligned; });
  failing_after(0, [] { return new (Tag{}) Fragile; });
}

CASE(arrays_are_rolled_back_and_released, throws_fast) {
  for (int allowed : {0, 3}) {
    failing_after(allowed, [] { return new Fragile[opaque(5)]; });
    failing_after(allowed, [] { return new Fragile[opaque(2)][2]; });
    failing_after(allowed, [] { return new OwnOperators[5]; });
  }
}

CASE(an_object_whose_destructor_throws_is_released, throws_fast) {
  struct Stubborn {
    ~Stubborn() noexcept(false) { throws(1); }
  };
  failing_after(0, [] { return delete opaque(new Stubborn), 0; });
}
