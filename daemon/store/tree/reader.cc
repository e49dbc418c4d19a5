#include "store/tree/reader.h"

#include <utility>

#include "shared/base/text.h"

namespace pudica::store {
namespace {

constexpr size_t kRowsAtOnce = 256;

}  // namespace

Error damaged_row(Kind kind, std::string_view name) {
  return {Category::kDataLoss, "STORE_DAMAGED",
          cat("the stored record of ", describe(kind, name), " is missing or was changed; ",
              "run `pudica store verify`, and restore a backup")};
}

Result<std::vector<CheckedRow>> Reader::load(std::vector<Binding> bindings) {
  std::vector<std::string> names;
  names.reserve(bindings.size());
  for (const Binding& binding : bindings) {
    names.push_back(row_entry(head_.row_space, binding.kind, binding.name));
  }
  std::vector<std::string> entries = PUDICA_TRY(view_.read(names));
  const std::vector<bool> authentic = PUDICA_TRY(authenticator_.check_each(Domain::kRow, entries));

  std::vector<CheckedRow> rows;
  for (size_t i = 0; i < bindings.size(); ++i) {
    CheckedRow row{std::move(bindings[i]), std::nullopt, std::move(entries.at(i))};
    std::optional<StoredRow> stored;
    if (authentic.at(i)) stored = decode_row(without_tag(row.entry));
    if (stored && stored->binding == row.binding) row.contents = std::move(stored->contents);
    rows.push_back(std::move(row));
  }
  return rows;
}

Result<std::optional<CheckedRow>> Reader::get(Kind kind, std::string_view name) {
  std::optional<Binding> binding = PUDICA_TRY(tree_.find(kind, name));
  if (!binding) return std::nullopt;
  return std::move(PUDICA_TRY(load({*std::move(binding)})).at(0));
}

Result<std::vector<CheckedRow>> Reader::list(Kind kind, std::string_view after, size_t limit) {
  std::vector<Binding> bindings;
  const auto take = [&](Binding binding) -> Result<bool> {
    if (binding.kind != kind || limit == 0) return false;
    bindings.push_back(std::move(binding));
    return bindings.size() < limit;
  };
  PUDICA_TRY(tree_.visit({kind, std::string(after)}, take,
                         [](const Error& damage) -> Result<> { return damage; }));
  return load(std::move(bindings));
}

Result<Findings> Reader::walk(const OnRows& on_rows, const Progress& progress) {
  Findings findings;
  const auto note = [&](const Error& damage) -> Result<> {
    if (findings.problems.size() < Findings::kMaxProblems) {
      findings.problems.push_back(damage.message.substr(0, damage.message.rfind(';')));
    }
    return {};
  };

  std::vector<Binding> waiting;
  const auto flush = [&]() -> Result<> {
    std::vector<CheckedRow> rows = PUDICA_TRY(load(std::exchange(waiting, {})));
    for (const CheckedRow& row : rows) {
      if (!row.contents) PUDICA_TRY(note(damaged_row(row.binding.kind, row.binding.name)));
    }
    std::erase_if(rows, [](const CheckedRow& row) { return !row.contents; });
    findings.good_rows += rows.size();
    PUDICA_TRY(on_rows(rows));
    return progress(findings.good_rows, count_rows(head_));
  };
  const auto take = [&](Binding binding) -> Result<bool> {
    waiting.push_back(std::move(binding));
    if (waiting.size() == kRowsAtOnce) PUDICA_TRY(flush());
    return true;
  };

  PUDICA_TRY(tree_.visit({}, take, note));
  PUDICA_TRY(flush());
  findings.bad_rows = count_rows(head_) - findings.good_rows;
  return findings;
}

}  // namespace pudica::store
