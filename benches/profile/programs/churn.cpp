// Threads that build and drop containers, and hand some blocks to each other: THREADS ROUNDS
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <thread>
#include <vector>

static std::atomic<std::string*> exchange[64];
static std::atomic<size_t> total;

static void work(int rounds) {
  for (int round = 0; round < rounds; round++) {
    std::map<int, std::vector<std::string>> groups;
    for (int i = 0; i < 500; i++) groups[i * 7 % 61].emplace_back(20 + i % 50, 'x');
    for (auto& [key, texts] : groups) delete exchange[key].exchange(new std::string(texts.back()));
    total += groups.size();
  }
}

int main(int, char** argv) {
  std::vector<std::thread> threads;
  for (int i = std::atoi(argv[1]); i > 0; i--) threads.emplace_back(work, std::atoi(argv[2]));
  for (std::thread& thread : threads) thread.join();
  std::printf("%zu\n", total.load());
}
