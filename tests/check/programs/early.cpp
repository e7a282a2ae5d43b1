// A library whose constructor runs before the checker's, and reads a released block.
long read_early = [] {
  long* volatile number = new long;
  delete number;
  return *number;
}();
