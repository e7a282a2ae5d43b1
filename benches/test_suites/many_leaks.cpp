// Leaks one block from each of 100,000 distinct stacks.
void* volatile sink;

void descend(int depth, int path) {
  if (depth == 0) {
    sink = new int;
    return;
  }
  switch (path % 4) {
    case 0: return descend(depth - 1, path / 4);
    case 1: return descend(depth - 1, path / 4);
    case 2: return descend(depth - 1, path / 4);
    default: return descend(depth - 1, path / 4);
  }
}

int main() {
  for (int path = 0; path < 100000; path++) descend(9, path);
  sink = nullptr;
}
