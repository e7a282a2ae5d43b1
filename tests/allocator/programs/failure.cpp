// What C++ promises of new when memory has run out.
#include <sys/resource.h>
#include <unistd.h>

#include <csetjmp>
#include <cstdlib>

#include "cases.h"
#include "forms.hpp"

namespace {

int calls;

void* ask_too_much(const Form& form) { return opaque(form.make(opaque_size(SIZE_MAX / 2), cache_line)); }

// Whether the request fails as its form should: with null, or else with an `Exception`.
template <class Exception = std::bad_alloc> bool fails_properly(const Form& form) {
  struct Unwound {
    bool& flag;
    ~Unwound() { flag = true; }
  };
  bool unwound = false;
  try {
    Unwound guard{unwound};
    return !ask_too_much(form) && form.is_nothrow;
  } catch (const Exception&) {
    return unwound && !form.is_nothrow;
  }
}

void give_up_on_the_third_call() {
  if (++calls == 3) std::set_new_handler(nullptr);
}

template <class Exception = std::bad_alloc> void require_calls(std::new_handler handler, int expected) {
  for (const Form& form : forms) {
    calls = 0;
    std::set_new_handler(handler);
    REQUIRE(fails_properly<Exception>(form) && calls == expected);
  }
}

void limit_address_space() {
  rlimit limit{200 * MiB, 200 * MiB};
  REQUIRE(setrlimit(RLIMIT_AS, &limit) == 0);
}

}  // namespace

CASE(without_a_handler_new_fails_at_once) { require_calls(nullptr, 0); }

CASE(the_handler_runs_until_it_removes_itself) { require_calls(give_up_on_the_third_call, 3); }

CASE(the_handler_may_replace_itself) {
  require_calls([] { std::set_new_handler(give_up_on_the_third_call); }, 3);
}

CASE(the_handler_may_throw) {
  struct Exhausted : std::bad_alloc {};
  require_calls<Exhausted>([] { ++calls, throw Exhausted(); }, 1);
  require_calls<int>([] { throw ++calls; }, 1);
}

CASE(a_nothrow_form_destroys_the_exception_that_it_swallows) {
  struct Counted : std::bad_alloc {
    ~Counted() override { ++calls; }
  };
  require_calls([] { throw Counted(); }, 1);
}

CASE(the_handler_may_allocate) {
  require_calls([] { exercise_heap(1), give_up_on_the_third_call(); }, 3);
}

CASE(the_handler_may_free_a_reserve) {
  static void* reserve;
  limit_address_space();
  std::set_new_handler([] {
    REQUIRE(reserve);
    std::free(reserve);
    reserve = nullptr;
  });
  for (const Form& form : forms) {
    REQUIRE((reserve = std::malloc(120 * MiB)));
    void* block = form.make(120 * MiB, cache_line);
    REQUIRE(block && !reserve);
    form.release(block, 120 * MiB, cache_line);
  }
}

CASE(the_handler_may_never_return) {
  static std::jmp_buf escape;
  std::set_new_handler([] { std::longjmp(escape, 1); });
  if (setjmp(escape) == 0) REQUIRE((ask_too_much(forms[0]), false));
  exercise_heap(1);
  std::set_new_handler([] { std::exit(0); });
  REQUIRE((ask_too_much(forms[0]), false));
}

CASE(bad_alloc_is_thrown_when_not_one_byte_is_left) {
  limit_address_space();
  for (std::size_t size = MiB; size > 0; size = size > 1024 ? size / 2 : size - 8)
    while (opaque(::operator new(size, std::nothrow))) ++calls;
  REQUIRE(calls > 100);
  require_calls(nullptr, 0);
}
