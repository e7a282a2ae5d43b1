// Uses the header, and throws.
#include <opnew/opnew.hpp>

struct Node : opnew::pooled<Node> {
  int value = 7;
};

int main() {
  try {
    throw new Node;
  } catch (Node* node) {
    int value = node->value;
    delete node;
    return value != 7;
  }
}
