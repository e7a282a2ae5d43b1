// Workloads made of small objects.
#include <array>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "workload.hpp"

namespace {

struct Tree {
  std::unique_ptr<Tree> left, right;
};

std::unique_ptr<Tree> grow(unsigned depth) {
  auto tree = std::make_unique<Tree>();
  if (depth > 0) {
    tree->left = grow(depth - 1);
    tree->right = grow(depth - 1);
  }
  return tree;
}

Checksum count_nodes(const Tree& tree) {
  return tree.left ? 1 + count_nodes(*tree.left) + count_nodes(*tree.right) : 1;
}

struct Link {
  Link* next;
  Checksum payload[5];
};

}  // namespace

// A few hundred objects of 8 to 256 bytes are made, and dropped newest or oldest first.
Checksum bursts(Job job) {
  Random random(job.seed);
  std::array<std::uint16_t, 4096> sizes;
  for (auto& size : sizes) size = random.size(8, 5);
  std::array<Block, 512> blocks;
  Checksum sum = 0;
  for (std::size_t burst = job.scaled(100'000); burst > 0; --burst) {
    std::size_t count = 1 + random.below(blocks.size()), first = random.below(sizes.size() - count);
    for (std::size_t i = 0; i < count; ++i) blocks[i] = Block(sizes[first + i], i);
    for (std::size_t i = 0; i < count; ++i) sum += blocks[burst % 2 ? i : count - 1 - i].release();
  }
  return sum;
}

// Trees of 16-byte nodes, small and large, come and go beside one that stays.
Checksum trees(Job job) {
  constexpr unsigned deepest = 18;
  auto lasting = grow(deepest + 1);
  Checksum sum = 0;
  for (unsigned depth = 6; depth <= deepest; depth += 4)
    for (std::size_t tree = job.scaled(8u << (deepest - depth)); tree > 0; --tree) sum += count_nodes(*grow(depth));
  return sum + count_nodes(*lasting);
}

// 8 bytes to 1 KiB, released in no particular order.
Checksum random_lifetimes(Job job) {
  Random random(job.seed);
  std::vector<Block> blocks(50'000);
  Checksum sum = churn(blocks, random, job.scaled(12'000'000), 8, 7);
  return sum + release_all(blocks);
}

// An index of words is built, copied into a table, and dropped.
Checksum containers(Job job) {
  Random random(job.seed);
  Checksum sum = 0;
  for (std::size_t round = job.scaled(150); round > 0; --round) {
    std::map<std::string, std::vector<std::string>> index;
    for (unsigned line = 0; line < 4000; ++line) {
      std::string key = std::to_string(random.below(1000)) + "/component/name";
      index[key].push_back(std::string(8 + random.below(100), 'a' + line % 26) + key);
    }
    std::unordered_map<std::string, std::shared_ptr<std::vector<std::string>>> table;
    for (const auto& [key, lines] : index) table[key + ".copy"] = std::make_shared<std::vector<std::string>>(lines);
    for (const auto& [key, lines] : table) sum += key.size() + lines->back().size() + lines->back()[0];
  }
  return sum;
}

// Most of a heap is released in random order; a list is built in the holes and then walked many times.
Checksum aged_list(Job job) {
  constexpr std::size_t population = 600'000, survivors = population / 8;
  Random random(job.seed);
  std::vector<std::unique_ptr<Link>> old(population);
  for (auto& link : old) link = std::make_unique<Link>();
  for (std::size_t i = population - 1; i > 0; --i) std::swap(old[i], old[random.below(i + 1)]);
  old.resize(survivors);

  Link* head = nullptr;
  Link** tail = &head;
  for (std::size_t i = survivors; i < population; ++i) {
    *tail = new Link{nullptr, {i}};
    tail = &(*tail)->next;
  }
  Checksum sum = 0;
  for (std::size_t walk = job.scaled(20); walk > 0; --walk)
    for (Link* link = head; link; link = link->next) sum += link->payload[0]++;
  while (head) delete std::exchange(head, head->next);
  return sum;
}
