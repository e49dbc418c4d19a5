// Reads the rows that one head leads to, and checks each against the tree and its MAC.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "shared/base/progress.h"
#include "store/core/authenticator.h"
#include "store/tree/tree.h"

namespace pudica::store {

struct CheckedRow {
  Binding binding;
  std::optional<Contents> contents;  // nullopt: the row is missing, changed or an old version
  std::string entry;                 // as it is stored
};

// What a pass over all rows found.
struct Findings {
  static constexpr size_t kMaxProblems = 100;

  uint64_t good_rows = 0;
  uint64_t bad_rows = 0;              // with those behind a damaged page
  std::vector<std::string> problems;  // the first kMaxProblems, one line each
};

Error damaged_row(Kind kind, std::string_view name);

class Reader {
 public:
  using OnRows = std::function<Result<>(std::span<CheckedRow>)>;

  // It refers to all of these.
  Reader(View& view, PageCache& cache, const Head& head, const Authenticator& authenticator)
      : view_(view), tree_(view, cache, head), head_(head), authenticator_(authenticator) {}

  Result<std::optional<CheckedRow>> get(Kind kind, std::string_view name);
  Result<std::vector<CheckedRow>> list(Kind kind, std::string_view after, size_t limit);

  // Gives `on_rows` every good row, in order, a few hundred at a time.
  Result<Findings> walk(const OnRows& on_rows, const Progress& progress);

 private:
  Result<std::vector<CheckedRow>> load(std::vector<Binding> bindings);

  View& view_;
  Tree tree_;
  const Head& head_;
  const Authenticator& authenticator_;
};

}  // namespace pudica::store
