// workloads NAME SCALE: runs one workload with its objects from SOURCE, and prints a checksum.
#include <algorithm>
#include <array>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <list>
#include <string_view>
#include <vector>

#include "sources.hpp"

namespace {

using Checksum = std::uint64_t;

std::uint32_t random_below(std::uint32_t bound) {
  static std::uint64_t state = 1;
  state = state * 6364136223846793005u + 1442695040888963407u;
  return (state >> 32) * bound >> 32;
}

template <class Source> struct Event : Source::template Base<Event<Source>> {
  explicit Event(Checksum time) : time(time) {}
  Checksum time, payload[3];
};

// Up to a few hundred objects are made, and dropped newest or oldest first.
template <class Source> Checksum bursts(std::size_t scale) {
  std::array<Event<Source>*, 512> events;
  Checksum sum = 0;
  for (std::size_t burst = 0; burst < 2000 * scale; ++burst) {
    std::size_t count = 1 + random_below(events.size());
    for (std::size_t i = 0; i < count; ++i) events[i] = new Event<Source>(i);
    for (std::size_t i = 0; i < count; ++i) {
      auto* event = events[burst % 2 ? i : count - 1 - i];
      sum += event->time;
      delete event;
    }
  }
  return sum;
}

template <class Source> struct Tree : Source::template Base<Tree<Source>> {
  explicit Tree(unsigned depth) : left(depth ? new Tree(depth - 1) : nullptr), right(depth ? new Tree(depth - 1) : nullptr) {}
  ~Tree() {
    delete left;
    delete right;
  }
  Checksum size() const { return left ? 1 + left->size() + right->size() : 1; }
  Tree *left, *right;
};

// Trees of 16-byte nodes, from a hundred to half a million of them.
template <class Source> Checksum trees(std::size_t scale) {
  Checksum sum = 0;
  for (unsigned depth = 6; depth <= 18; depth += 4)
    for (std::size_t tree = (scale << (18 - depth)) / 10; tree > 0; --tree) sum += Tree<Source>(depth).size();
  return sum;
}

// Elements come and go at both ends of many queues.
template <class Source> Checksum list_churn(std::size_t scale) {
  std::vector<std::list<Checksum, typename Source::template Allocator<Checksum>>> queues(64);
  for (auto& queue : queues) queue.resize(100);
  Checksum sum = 0;
  for (std::size_t step = 0; step < 50'000 * scale; ++step) {
    auto& queue = queues[random_below(queues.size())];
    for (int i = 0; i < 8; ++i) queue.push_back(step);
    for (int i = 0; i < 8; ++i) {
      sum += queue.front();
      queue.pop_front();
    }
  }
  return sum;
}

struct Field {
  Field* previous;
  char* text;
  std::uint32_t length;
};

// Each request builds fields with text of 8 to 128 bytes, reads them, and ends.
template <class Source> Checksum requests(std::size_t scale) {
  std::array<std::uint8_t, 4096> lengths;
  for (auto& length : lengths) length = 8 + random_below(121);
  typename Source::Scope scope;
  Checksum sum = 0;
  for (std::size_t request = 0; request < 1000 * scale; ++request) {
    Field* last = nullptr;
    for (std::size_t i = random_below(3000), end = i + 20 + random_below(400); i < end; ++i) {
      auto* text = static_cast<char*>(scope.allocate(lengths[i], 1));
      text[0] = static_cast<char>(i % 100);
      last = new (scope.allocate(sizeof(Field), alignof(Field))) Field{last, text, lengths[i]};
    }
    while (last) {
      Field field = *last;
      sum += field.text[0];
      scope.deallocate(field.text, field.length, 1);
      scope.deallocate(last, sizeof(Field), alignof(Field));
      last = field.previous;
    }
    scope.end_request();
  }
  return sum;
}

template <class Source> struct Link : Source::template Base<Link<Source>> {
  Link* next;
  Checksum value;
};

template <class Source> Checksum million_nodes(std::size_t) {
  Link<Source>* head = nullptr;
  for (Checksum i = 0; i < 1'000'000; ++i) head = new Link<Source>{{}, head, i};
  Checksum sum = 0;
  for (; head; head = head->next) sum += head->value;
  return sum;
}

// A list grows while the program makes other objects of the same size, and is then walked often.
// The number of pages that it lies on goes to standard error.
template <class Source> Checksum walk(std::size_t scale) {
  using Node = Link<Global>;
  typename Source::Apart apart;
  std::vector<Node*> others;
  Node* head = nullptr;
  for (Checksum i = 0; i < 100'000; ++i) {
    head = new (apart.allocate(sizeof(Node), alignof(Node))) Node{{}, head, i};
    for (unsigned other = random_below(32); other > 0; --other) others.push_back(new Node{});
  }
  std::vector<std::uintptr_t> pages;
  for (Node* node = head; node; node = node->next) pages.push_back(reinterpret_cast<std::uintptr_t>(node) / 4096);
  std::sort(pages.begin(), pages.end());
  std::fprintf(stderr, "pages: %td\n", std::unique(pages.begin(), pages.end()) - pages.begin());
  Checksum sum = 0;
  for (std::size_t round = 0; round < 4 * scale; ++round)
    for (Node* node = head; node; node = node->next) sum += node->value++;
  return sum;
}

template <class Source> Checksum run(std::string_view name, std::size_t scale) {
  if (name == "bursts") return bursts<Source>(scale);
  if (name == "trees") return trees<Source>(scale);
  if (name == "list-churn") return list_churn<Source>(scale);
  if (name == "requests") return requests<Source>(scale);
  if (name == "million-nodes") return million_nodes<Source>(scale);
  if (name == "walk") return walk<Source>(scale);
  if (name == "nothing") return 0;
  std::exit(2);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  std::printf("%" PRIu64 "\n", run<SOURCE>(argv[1], static_cast<std::size_t>(100 * std::atof(argv[2]))));
}
