#include "store/replication/ancestry.h"

#include <algorithm>

#include "shared/base/text.h"
#include "store/core/authenticator.h"

namespace pudica::store {
namespace {

constexpr uint64_t kHeadsAtOnce = 100;

// Moves `reached` on to the head, if that is its successor.
bool advance_to(Root& reached, const std::string& stored_head, std::set<RowName>& changed) {
  const std::optional<Head> head = decode_head(without_tag(stored_head));
  if (!head || head->previous_head != reached.head_digest) return false;
  for (const std::string& row : head->changed_rows) {
    const size_t slash = row.find('/');
    const auto kind = static_cast<Kind>(parse_number(row.substr(0, slash)).value_or(0));
    changed.emplace(kind, row.substr(slash + 1));
  }
  reached = {reached.generation + 1, sha256(stored_head)};
  return true;
}

}  // namespace

std::string past_head_entry(uint64_t generation) { return cat("past/", generation); }

void link_head(Head& head, std::string_view previous_head, const Writes& writes) {
  head.previous_head = sha256(previous_head);
  head.changed_rows.clear();
  const std::string rows = cat("row/", head.row_space, "/");
  for (const auto& [name, value] : writes) {
    if (name.starts_with(rows)) head.changed_rows.push_back(name.substr(rows.size()));
  }
}

void keep_head(uint64_t generation, const std::string& stored_head, Writes& writes) {
  writes[past_head_entry(generation)] = stored_head;
  if (generation > kKeptHeads) writes[past_head_entry(generation - kKeptHeads)] = std::nullopt;
}

Result<std::optional<std::set<RowName>>> changes_since(View& view, const Root& known,
                                                       const std::string& stored_head,
                                                       const std::set<std::string>& refused) {
  std::set<RowName> changed;
  const uint64_t newest = decode_head(without_tag(stored_head)).value_or(Head()).generation;
  if (newest == known.generation && sha256(stored_head) == known.head_digest) return changed;
  if (newest <= known.generation || newest - known.generation > kKeptHeads) return std::nullopt;

  Root reached = known;
  const auto follow = [&](const std::string& next) {
    return advance_to(reached, next, changed) && !refused.contains(reached.head_digest);
  };
  while (reached.generation + 1 < newest) {
    std::vector<std::string> names;
    const uint64_t end = std::min(newest, reached.generation + 1 + kHeadsAtOnce);
    for (uint64_t each = reached.generation + 1; each < end; ++each) {
      names.push_back(past_head_entry(each));
    }
    for (const std::string& between : PUDICA_TRY(view.read(names))) {
      if (!follow(between)) return std::nullopt;
    }
  }
  if (!follow(stored_head)) return std::nullopt;
  return changed;
}

}  // namespace pudica::store
