// The ABI's array helpers.
#include "cases.hpp"

#include <cxxabi.h>
#include <initializer_list>
#include <new>

using namespace __cxxabiv1;
using std::printf;
using std::size_t;

// The element numbers whose constructor or destructor throws, as bits.
static unsigned bad_constructors, bad_destructors, built;
static char *block;
constexpr size_t SIZE = 12, PADDING = 16;

static void construct(void *element) {
  if (bad_constructors >> built & 1) throws(int(built));
  printf("construct %u\n", *(unsigned *)element = built++);
}

static void copy(void *element, void *source) {
  printf("from %u, ", *(unsigned *)source);
  construct(element);
}

static void destroy(void *element) {
  unsigned number = *(unsigned *)element;
  printf("destroy %u, %d uncaught\n", number, std::uncaught_exceptions());
  if (bad_destructors >> number & 1) throws(int(100 + number));
}

static void *allocate(size_t size) {
  printf("allocate %zu\n", size);
  return block = (char *)std::malloc(size);
}

static void release(void *pointer) {
  printf("release at %td\n", (char *)pointer - block);
  std::free(pointer);
}

static void release_sized(void *pointer, size_t size) {
  printf("%zu bytes, ", size);
  release(pointer);
}

void *operator new[](size_t size) { return size < 1 << 20 ? allocate(size) : throw std::bad_alloc(); }
void operator delete[](void *pointer) noexcept { release(pointer); }
void operator delete[](void *pointer, size_t) noexcept { release(pointer); }

static void *create(int form, size_t count, size_t padding = PADDING) {
  built = 0;
  if (form == 1) return __cxa_vec_new(count, SIZE, padding, construct, destroy);
  if (form == 2) return __cxa_vec_new2(count, SIZE, padding, construct, destroy, allocate, release);
  return __cxa_vec_new3(count, SIZE, padding, construct, destroy, allocate, release_sized);
}

static void remove(int form, void *array, size_t padding = PADDING) {
  if (form == 1) __cxa_vec_delete(array, SIZE, padding, destroy);
  else if (form == 2) __cxa_vec_delete2(array, SIZE, padding, destroy, release);
  else __cxa_vec_delete3(array, SIZE, padding, destroy, release_sized);
}

template <class Body> void in_each_form(Body body) {
  for (int form : {1, 2, 3}) {
    try {
      body(form);
    } catch (int value) {
      printf("caught %d\n", value);
    } catch (const std::bad_alloc &) {
      printf("bad_alloc\n");
    }
    printf("%d uncaught\n", std::uncaught_exceptions());
  }
}

CASE(cookie_and_order, allocations) {
  in_each_form([](int form) {
    for (size_t count : {0, 3}) {
      void *array = create(form, count);
      printf("at %td, cookie %zu\n", (char *)array - block, ((size_t *)array)[-1]);
      remove(form, array);
    }
    remove(form, nullptr);
    remove(form, create(form, 2, 0), 0);
  });
  __cxa_vec_delete(__cxa_vec_new(4, SIZE, PADDING, nullptr, nullptr), SIZE, PADDING, nullptr);
}

CASE(size_overflow, throws_fast) {
  in_each_form([](int form) { create(form, size_t(-1) / SIZE + 1); });
  in_each_form([](int form) { create(form, size_t(-1) / SIZE); });
}

CASE(allocation_fails, throws_fast) {
  auto null = [](size_t) -> void * { return nullptr; };
  printf("%p\n", __cxa_vec_new2(3, SIZE, PADDING, construct, destroy, null, release));
  auto thrower = [](size_t) -> void * { throw 5; };
  in_each_form([&](int) { __cxa_vec_new2(3, SIZE, PADDING, construct, destroy, thrower, release); });
}

CASE(construction_is_rolled_back, throws_fast) {
  for (int failing : {0, 3}) {
    bad_constructors = 1 << failing;
    in_each_form([](int form) { create(form, 5); });
  }
}

CASE(in_place_and_by_copy, throws_fast) {
  unsigned source[4][3], target[4][3];
  __cxa_vec_ctor(source, 4, SIZE, construct, destroy);
  bad_constructors = 1 << 6;
  // The first copy fails half way, the next at once.
  in_each_form([&](int) { __cxa_vec_cctor(target, source, 4, SIZE, copy, destroy); });
  bad_constructors = 0;
  __cxa_vec_cctor(target, source, 4, SIZE, copy, destroy);
  __cxa_vec_dtor(source, 2, SIZE, destroy);
  __cxa_vec_cleanup(source + 2, 2, SIZE, destroy);
}

CASE(a_throwing_destructor_spares_nothing, throws_fast) {
  bad_destructors = 1 << 2;
  in_each_form([](int form) { remove(form, create(form, 4)); });
}

// The runtimes disagree on how many exceptions are uncaught by then.
static void terminate_quietly() {
  std::set_terminate([] { printf("terminate\n"), std::exit(3); });
}

CASE(two_throwing_destructors_terminate, throws_fast) {
  terminate_quietly();
  bad_destructors = 1 << 2 | 1 << 1;
  in_each_form([](int form) { remove(form, create(form, 4)); });
}

CASE(a_throw_during_rollback_terminates, throws_fast) {
  terminate_quietly();
  bad_constructors = 1 << 3, bad_destructors = 1 << 1;
  in_each_form([](int form) { create(form, 4); });
}
