// The leak scan's own memory lands in holes just above a mapping that is full of pointers.
#include <stdlib.h>
#include <sys/mman.h>

enum { PAGE = 4096, BLOCKS = 8192 };
void *early[4096];

static char *map(size_t pages) { return mmap(NULL, pages * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }

int main(void) {
  for (int i = 0; i < 300; ++i) early[i] = malloc(16);
  void **list = NULL;
  for (int i = 0; i < BLOCKS; ++i) {
    void **link = malloc(16);
    *link = list;
    list = link;
  }
  for (int i = 0; i < 3000; ++i) map(1);
  char *area = map(2000);
  void ***table = (void ***)(area + 1000 * PAGE);
  for (int i = 0; i < BLOCKS; ++i) {
    table[i] = list;
    list = *list;
    *table[i] = NULL;
  }
  return munmap(table + BLOCKS, 4 * PAGE) | munmap(area + 1500 * PAGE, PAGE);
}
