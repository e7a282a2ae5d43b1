// Reads and writes outside a live block.
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cwchar>
#include <vector>

#include "cases.hpp"

namespace {

struct Node {
  Node* next = nullptr;
  long value = 0;
};

char* text_block(std::size_t size) { return hide(static_cast<char*>(std::malloc(size))); }

}  // namespace

CASE(write_one_past) {
  char* text = new char[13];  // @allocated
  hide(text)[13] = 0;         // @guilty
  delete[] hide(text);        // @stack
  return 0;
}

// Clang fills this array with aligned vector stores.
CASE(write_one_element_past) {
  int* numbers = new int[10]();  // @allocated
  hide(numbers)[10] = 1;         // @guilty
  delete[] hide(numbers);        // @stack
  return 0;
}

CASE(write_past_large) {
  char* text = new char[1000001];  // @allocated
  hide(text)[1000001] = 'x';       // @guilty
  delete[] hide(text);             // @stack
  return 0;
}

CASE(write_past_grown_block) {
  char* text = nullptr;
  for (std::size_t size : {300000, 300001}) text = hide(static_cast<char*>(std::realloc(text, size)));
  text = static_cast<char*>(std::realloc(text, 300002));  // @allocated
  hide(text)[300002] = 'x';                               // @guilty
  std::free(hide(text));                                  // @stack
  return 0;
}

CASE(write_past_kept_block) {
  static char* volatile kept;
  kept = new char[32];   // @allocated
  hide(kept)[32] = 'x';  // @guilty
  return 0;
}

CASE(write_through_neighbours) {
  char* blocks[4];
  for (char*& block : blocks) block = new char[24];                       // @allocated
  for (int index = 0; index < 130; ++index) hide(blocks[0])[index] = 'x';  // @guilty
  for (int index = 3; index >= 0; --index) delete[] hide(blocks[index]);
  return 0;
}

CASE(write_one_before) {
  char* text = static_cast<char*>(std::malloc(13));  // @allocated
  hide(text)[-1] = 0;                                // @guilty
  std::free(hide(text));                             // @stack
  return 0;
}

CASE(write_before_vector) {
  std::vector<int> numbers(10);  // @allocated
  hide(numbers.data())[-1] = 0;  // @guilty
  return hide(0);
}

CASE(write_after_delete) {
  Node* node = new Node;  // @allocated
  delete hide(node);      // @freed
  hide(node)->value = 0;  // @guilty
  return 0;
}

CASE(write_after_delete_then_churn) {
  Node* node = new Node;  // @allocated
  delete hide(node);      // @freed
  hide(node)->value = 1;  // @guilty
  for (int turn = 0; turn < 500000; ++turn) delete hide(new Node);
  return 0;
}

// The busy loop must not push the one block out of quarantine.
CASE(write_long_after_delete) {
  auto churn = [](int turns) {
    for (int turn = 0; turn < turns; ++turn) delete[] hide(new char[12]);
  };
  churn(350000);
  Node* node = new Node;  // @allocated
  delete hide(node);      // @freed
  churn(100000);
  hide(node)->value = 1;  // @guilty
  return 0;
}

CASE(write_to_a_busy_buffer) {
  char* buffer = nullptr;
  for (int turn = 0; turn < 140000; ++turn) {
    buffer = new char[turn < 139000 ? 12 : 20000];  // @allocated
    delete[] hide(buffer);                          // @freed
  }
  hide(buffer)[100] = 1;  // @guilty
  return 0;
}

CASE(follow_pointer_in_deleted) {
  Node last;
  Node* node = new Node{&last};                       // @allocated
  delete hide(node);                                  // @freed
  return static_cast<int>(hide(node)->next->value);  // @stack
}

CASE(read_after_large_free) {
  char* text = static_cast<char*>(std::calloc(1 << 20, 1));  // @allocated
  std::free(hide(text));                                     // @freed
  hide(hide(text)[5000]);                                    // @stack
  return 0;
}

CASE(memcpy_past_destination) {
  char source[400] = {};
  char* text = static_cast<char*>(std::malloc(16));       // @allocated
  std::memcpy(hide(text), source, hide(sizeof source));  // @stack
  std::free(hide(text));
  return 0;
}

CASE(memcpy_past_source) {
  char copy[17];
  char* text = static_cast<char*>(std::calloc(16, 1));       // @allocated
  std::memcpy(hide(+copy), hide(text), hide(sizeof copy));  // @stack
  std::free(hide(text));
  return 0;
}

CASE(memmove_before_destination) {
  char source[40] = {};
  char* first = text_block(40);
  char* text = static_cast<char*>(std::malloc(40));             // @allocated
  std::memmove(hide(text) - 32, source, hide(sizeof source));  // @stack
  std::free(hide(text));
  std::free(first);
  return 0;
}

CASE(memset_after_free) {
  char* text = static_cast<char*>(std::malloc(64));  // @allocated
  std::free(hide(text));                             // @freed
  std::memset(hide(text), 0, hide(64));              // @stack
  return hide(0);
}

CASE(strcpy_forgets_terminator) {
  char* text = static_cast<char*>(std::malloc(5));  // @allocated
  std::strcpy(hide(text), hide("hello"));           // @stack
  REQUIRE(std::strlen(hide(text)) == 5);
  std::free(text);
  return 0;
}

CASE(strcat_past_destination) {
  char* text = static_cast<char*>(std::calloc(8, 1));  // @allocated
  std::strcat(hide(text), hide("hello"));
  std::strcat(hide(text), hide("world"));  // @stack
  std::free(hide(text));
  return 0;
}

CASE(strlen_unterminated) {
  char* text = static_cast<char*>(std::malloc(4));  // @allocated
  std::memcpy(text, "abcd", 4);
  hide(std::strlen(hide(text)));  // @stack
  std::free(text);
  return 0;
}

CASE(strcmp_after_free) {
  char* text = strdup("name");                  // @allocated
  std::free(hide(text));                        // @freed
  hide(std::strcmp(hide(text), hide("name")));  // @stack
  return 0;
}

CASE(wcscpy_past_destination) {
  auto* text = new wchar_t[3];            // @allocated
  std::wcscpy(hide(text), hide(L"abc"));  // @stack
  delete[] hide(text);
  return 0;
}

CASE(file_read_past_destination) {
  char* text = static_cast<char*>(std::malloc(32));                       // @allocated
  REQUIRE(read(open("/dev/zero", O_RDONLY), hide(text), hide(40)) == 40);  // @stack
  std::free(text);
  return 0;
}

CASE(fgets_past_destination) {
  char line[] = "a line of some length\n";
  std::FILE* file = fmemopen(line, sizeof line, "r");
  char* text = static_cast<char*>(std::malloc(16));          // @allocated
  REQUIRE(std::fgets(hide(text), hide(100), file) == text);  // @stack
  std::free(text);
  return std::fclose(file);
}

CASE(file_write_after_free) {
  char* text = static_cast<char*>(std::calloc(32, 1));      // @allocated
  std::free(hide(text));                                    // @freed
  hide(write(open("/dev/null", O_WRONLY), hide(text), 8));  // @stack
  return 0;
}

CASE(writev_past_source) {
  iovec part = {std::calloc(32, 1), 33};                // @allocated
  hide(writev(open("/dev/null", O_WRONLY), &part, 1));  // @stack
  std::free(part.iov_base);
  return 0;
}

CASE(read_past) {
  long* numbers = new long[4]();  // @allocated
  hide(hide(numbers)[4]);         // @stack
  delete[] numbers;
  return 0;
}

CASE(read_past_single) {
  int* number = new int();  // @allocated
  hide(hide(number)[1]);    // @stack
  delete number;
  return 0;
}

CASE(read_past_short_text) {
  char* text = new char[2]();  // @allocated
  hide(hide(text)[2]);         // @stack
  delete[] text;
  return 0;
}

CASE(read_after_delete) {
  Node* node = new Node;    // @allocated
  delete hide(node);        // @freed
  hide(hide(node)->value);  // @stack
  return 0;
}

CASE(read_after_vector_grew) {
  std::vector<long> numbers(2);  // @allocated
  long* first = hide(numbers.data());
  numbers.resize(100);  // @freed
  hide(*hide(first));   // @stack
  return 0;
}

CASE(read_before) {
  long* numbers = new long[4]();  // @allocated
  hide(hide(numbers)[-1]);        // @stack
  delete[] numbers;
  return 0;
}

// The checker cannot see the rest.

CASE(read_in_slack) {
  int* numbers = new int[10]();
  hide(hide(numbers)[10]);
  delete[] numbers;
  return 0;
}

CASE(branch_on_uninitialised) {
  int* number = new int;
  if (*hide(number) == 12345) std::puts("by chance");
  delete number;
  return 0;
}

CASE(read_past_stack_array) {
  char text[8] = {};
  hide(hide(+text)[8]);
  return 0;
}
