// A coroutine offers its parameters to its promise's operator new, and none is a place for its frame.
#include <opnew/opnew.hpp>

#include <coroutine>

#include "expect.hpp"

namespace {

template <template <class> class Base> struct Hooks : Base<Hooks<Base>> {
  std::suspend_always initial_suspend() { return {}; }
  std::suspend_always final_suspend() noexcept { return {}; }
};

template <template <class> class Base> struct Task {
  struct promise_type : Hooks<Base> {
    Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    void return_void() {}
    void unhandled_exception() {}
  };
  ~Task() { frame.destroy(); }
  std::coroutine_handle<> frame;
};

template <template <class> class Base, class Parameter> Task<Base> take(Parameter) { co_return; }

template <template <class> class Base> void check_parameters() {
  long session[32];
  REQUIRE(take<Base>(session).frame.address() != session);
  opnew::arena arena;
  opnew::heap heap;
  auto in_arena = take<Base, opnew::arena&>(arena);
  auto in_heap = take<Base, opnew::heap&>(heap);
  REQUIRE(arena.usage().used_bytes + heap.usage().used_bytes == 0);
}

}  // namespace

CASE(a_parameter_is_no_placement_argument) {
  require_no_leak(check_parameters<opnew::pooled>);
  require_no_leak(check_parameters<opnew::wiped>);
}
