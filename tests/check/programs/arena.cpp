#include <opnew/opnew.hpp>

#include "cases.hpp"

CASE(deletes_object_of_arena) {
  opnew::arena arena;
  delete hide(new (arena) long);
  return 0;
}
