// A mistake that a sanitizer or Valgrind sees only if it knows the block.
int main(int argc, char**) {
  volatile int* numbers = new int[3]();
  int past_the_end = numbers[2 + argc];
  delete[] numbers;
  return past_the_end & 0;
}
