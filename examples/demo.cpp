// An ordinary C++ program that knows nothing of opnew. It times three everyday jobs.
#include <chrono>
#include <cstdio>
#include <list>
#include <memory>
#include <random>
#include <string>

namespace {

struct Expression {
  long value = 1;
  std::unique_ptr<Expression> left, right;

  long evaluate() const { return left ? left->evaluate() + right->evaluate() : value; }
};

std::unique_ptr<Expression> parse(int depth) {
  auto expression = std::make_unique<Expression>();
  if (depth > 0) {
    expression->left = parse(depth - 1);
    expression->right = parse(depth - 1);
  }
  return expression;
}

long build_and_drop_trees() {
  long sum = 0;
  for (int tree = 0; tree < 200; ++tree) sum += parse(15)->evaluate();
  return sum;
}

// Sorting leaves the first list's nodes to be freed in random order, and the second list takes their place.
long rebuild_and_walk_a_list() {
  constexpr int length = 300'000;
  std::minstd_rand random;
  std::list<long> numbers;
  for (int i = 0; i < length; ++i) numbers.push_back(random());
  numbers.sort();
  numbers.clear();
  for (int i = 0; i < length; ++i) numbers.push_back(random() % 10);
  long sum = 0;
  for (int walk = 0; walk < 20; ++walk)
    for (long& number : numbers) sum += number++;
  return sum;
}

struct InvalidRecord {
  int line;
};

[[gnu::noinline]] void validate(int line, int nesting) {
  std::string context = "field " + std::to_string(nesting);
  if (nesting == 0) throw InvalidRecord{line};
  validate(line, nesting - 1);
}

long reject_bad_records() {
  long sum = 0;
  for (int line = 0; line < 50'000; ++line) {
    try {
      validate(line, 5);
    } catch (const InvalidRecord& error) {
      sum += error.line;
    }
  }
  return sum;
}

void time_job(const char* name, long (*job)()) {
  auto start = std::chrono::steady_clock::now();
  long result = job();
  std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - start;
  std::printf("  %-24s %6.0f ms   (result %ld)\n", name, elapsed.count(), result);
}

}  // namespace

int main() {
  time_job("build and drop trees", build_and_drop_trees);
  time_job("rebuild and walk a list", rebuild_and_walk_a_list);
  time_job("reject bad records", reject_bad_records);
}
