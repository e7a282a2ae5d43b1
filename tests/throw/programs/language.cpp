// What the language promises about exceptions. All of it belongs on the fast path.
#include "cases.hpp"

#include <ios>
#include <stdexcept>
#include <string>

using std::printf;

struct Root {
  int root = 1;
  virtual ~Root() = default;
};
struct Left : virtual Root { int left = 2; };
struct Right : virtual Root { int right = 3; };
struct Diamond : Left, Right {};
struct Wider : Right, Left { long more[5] = {}; };
struct Plain { int plain = 4; };
struct First : Plain {};
struct Second : Plain {};
struct Ambiguous : First, Second {};
struct Hidden : private Plain {};
enum class Colour { red = 7 };

static void function() noexcept {}

// Each value goes through twice: once to be decoded, and once from the cache.
template <class T> void through_every_clause(T value) {
  for (int round = 0; round < 2; ++round) {
    try {
      throws(value);
    } catch (Right right) {
      printf("Right by value %d %d\n", right.right, right.root);
    } catch (const Root &root) {
      printf("Root %d\n", root.root);
    } catch (Plain &plain) {
      printf("Plain %d\n", plain.plain);
    } catch (int Plain::*member) {
      printf("member %d\n", member ? Plain().*member : -1);
    } catch (const Root *root) {
      printf("Root* %d\n", root ? root->root : -1);
    } catch (const char *text) {
      printf("text %s\n", text);
    } catch (const int *const *pointer) {
      printf("int** %d\n", **pointer);
    } catch (void (*pointer)()) {
      printf("function %d\n", pointer == function);
    } catch (void *pointer) {
      printf("void* %d\n", pointer != nullptr);
    } catch (Colour colour) {
      printf("Colour %d\n", int(colour));
    } catch (long double number) {
      printf("long double %Lg\n", number);
    } catch (...) {
      printf("anything\n");
    }
  }
}

CASE(every_kind_of_catch, throws_fast) {
  auto each = [](auto... values) { (through_every_clause(values), ...); };
  int number = 5, *pointer = &number;
  each(Diamond(), Wider(), Left(), First(), Ambiguous(), Hidden(), Colour::red, 2.5L, 1);
  each("words", &pointer, pointer, &function, &Plain::plain, nullptr);
  // One static type, and a different way to the virtual base each time.
  Diamond diamond;
  Wider wider;
  Left left;
  wider.root = 10, left.root = 20;
  each((Left *)&diamond, (Left *)&wider, &left, (Left *)nullptr);
}

CASE(rethrow_keeps_the_object, throws_fast) {
  try {
    try {
      Guard guard{"inner"};
      throws(Diamond());
    } catch (Right &right) {
      Guard guard{"handler"};
      right.root = 42;
      try {
        throw;
      } catch (Left &left) {
        printf("again %d\n", left.root);
      }
      throw;
    }
  } catch (Root &root) {
    printf("outer %d\n", root.root);
  }
}

static void explain(const std::exception &error) {
  printf("%s\n", error.what());
  try {
    std::rethrow_if_nested(error);
  } catch (const std::exception &cause) {
    explain(cause);
  }
}

CASE(nested_exceptions, throws_fast) {
  try {
    try {
      printf("%d\n", std::stoi("no number"));
    } catch (const std::invalid_argument &) {
      std::throw_with_nested(std::runtime_error("outer"));
    }
  } catch (const std::exception &error) {
    explain(error);
  }
}

// libstdc++ throws this with a type_info of its own making, which also matches an older class.
CASE(stream_failure, throws_fast) {
  for (int round = 0; round < 2; ++round) {
    try {
      std::ios(nullptr).exceptions(std::ios::badbit);
    } catch (const std::ios::failure &failure) {
      printf("%s\n", failure.what());
    }
  }
}

struct Busy {
  int depth;
  NOINLINE ~Busy() {
    try {
      Guard guard{"busy"};
      if (depth == 0) throws(0);
      Busy deeper{depth - 1};
      throws(depth);
    } catch (int value) {
      printf("destructor caught %d\n", value);
    }
  }
};

CASE(throws_within_destructors_during_unwinding, throws_fast) {
  try {
    Guard guard{"outer"};
    Busy busy{3};
    throws('x');
  } catch (char letter) {
    printf("%c\n", letter);
  }
}

NOINLINE static void use_every_register() {
  asm volatile("mov $3, %%rbx; mov $12, %%r12; mov $13, %%r13; mov $14, %%r14; mov $15, %%r15"
               ::: "rbx", "r12", "r13", "r14", "r15");
  if (opaque(true)) throw 1;
}

NOINLINE static long take_many(long a, long b, long c, long d, long e, long f, long g, long h, long i) {
  use_every_register();
  return a + b + c + d + e + f + g + h + i;
}

// GCC finds the frame of such a function through a pointer that it keeps on the stack.
NOINLINE static void realigned(long a, long, long, long, long, long, long on_stack) {
  alignas(128) char aligned[128];
  char *dynamic = (char *)__builtin_alloca(opaque(a));
  Guard guard{"realigned"};
  try {
    long kept = opaque(on_stack);
    try {
      take_many(1, 2, 3, 4, 5, 6, 7, (long)aligned, (long)dynamic);
    } catch (int) {
      printf("kept %ld %ld, aligned %d\n", kept, on_stack, (long)opaque(aligned + 0) % 128 == 0);
      throw;
    }
  } catch (char) {
  }
}

CASE(registers_and_the_stack_pointer_survive, throws_fast) {
  long a = opaque(1), b = opaque(2), c = opaque(3), d = opaque(4), e = opaque(5), f = opaque(6);
  // Arguments that stayed on the stack would overflow it in this many rounds.
  for (long round = 0; round < 400000; ++round) {
    try {
      a += opaque(take_many)(a, b, c, d, e, f, round, a, b);
    } catch (int one) {
      a += b, b ^= c, c += d, d ^= e, e += f, f += one;
      a %= 1009, c %= 1013, e %= 1019;
    }
  }
  try {
    opaque(realigned)(100, 0, 0, 0, 0, 0, 77);
  } catch (int) {
    printf("%ld %ld %ld %ld %ld %ld\n", a, b, c, d, e, f);
  }
}

static long destroyed;

NOINLINE static void descend(int depth) {
  struct Counted {
    int depth;
    ~Counted() { destroyed = destroyed * 31 % 1000003 + depth; }
  } counted{depth};
  try {
    if (depth > 0) descend(depth - 1);
    else throws(7);
  } catch (const std::exception &) {
  }
}

CASE(ten_thousand_frames, throws_fast) {
  try {
    descend(10000);
  } catch (int value) {
    printf("%d %ld\n", value, destroyed);
  }
}

struct Member {
  Guard guard{"member"};
  Member(int value) { throws(value); }
};

struct Whole {
  Guard base{"base"};
  Member member;
  Whole() try : member(9) {
  } catch (int value) {
    printf("function try block %d\n", value);
  }
};

CASE(constructors_and_statics, throws_fast) {
  for (int round = 0; round < 2; ++round) {
    try {
      static Whole whole;
    } catch (int value) {
      printf("static not built %d\n", value);
    }
  }
}
