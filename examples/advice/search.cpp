// Ranks the words of many small queries against an index. With -DTUNED it follows the advice that
// `opnew report` gives about it; docs/header.md walks through that.
#include <cstdio>
#include <memory>
#include <vector>

#ifdef TUNED
#include <opnew/opnew.hpp>
#endif

struct Posting
#ifdef TUNED
    : opnew::pooled<Posting>
#endif
{
  Posting(unsigned document, std::unique_ptr<Posting> next) : document(document), next(std::move(next)) {}
  unsigned document;
  std::unique_ptr<Posting> next;
};

static unsigned answer(unsigned query) {
  std::unique_ptr<Posting> matches;
  for (unsigned document = query; document < query + 40; ++document)
    matches.reset(new Posting(document * 2654435761u % 1000, std::move(matches)));

  std::vector<unsigned> scores;
#ifdef TUNED
  scores.reserve(40);
#endif
  for (Posting* match = matches.get(); match; match = match->next.get()) scores.push_back(match->document % 7);
  return scores[query % scores.size()];
}

int main() {
  unsigned long total = 0;
  for (unsigned query = 0; query < 500'000; ++query) total += answer(query);
  std::printf("%lu\n", total);
}
