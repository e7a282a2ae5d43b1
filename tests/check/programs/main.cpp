#include "cases.hpp"

// With no argument, lists the cases.
int main(int count, char** arguments) {
  Case::arguments = arguments;
  for (Case* each = Case::first; each; each = each->next) {
    if (count == 1) std::puts(each->name);
    else if (std::strcmp(each->name, arguments[1]) == 0) return hide(each->run());
  }
  return count == 1 ? 0 : 64;
}
