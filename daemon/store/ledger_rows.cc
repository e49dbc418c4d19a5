// The ledger's reads and commits.
#include <algorithm>
#include <cstring>

#include "shared/base/text.h"
#include "store/ledger.h"
#include "store/replication/conflict_backoff.h"

namespace pudica::store {
namespace {

Row to_row(CheckedRow row) {
  const bool damaged = !row.contents;
  return {std::move(row.binding.name), row.binding.version,
          std::move(row.contents).value_or(Contents()), damaged};
}

Error conflict(std::string_view what) {
  return {Category::kAborted, "CONFLICT", cat(what, " meanwhile; try again")};
}

Result<> check_limits(std::span<const Change> changes) {
  std::set<RowName> rows;
  const auto is_sound = [&](const Change& change) {
    return !change.name.empty() && change.name.size() <= kMaxNameSize &&
           rows.emplace(change.kind, change.name).second &&
           (!change.contents || (change.contents->value.size() <= kMaxValueSize &&
                                 change.contents->sealed.size() <= PUDICA_RECORD_MAX));
  };
  if (changes.size() <= kMaxChanges && std::ranges::all_of(changes, is_sound)) return {};
  return Error{Category::kInvalidArgument, "TOO_LARGE",
               cat("a commit takes up to ", kMaxChanges, " different rows, with names of 1 to ",
                   kMaxNameSize, " bytes and values of up to ", kMaxValueSize)};
}

Result<> check_epoch(std::string_view sealed, const pudica_master_info& master) {
  pudica_record_header header{};
  sealed.copy(reinterpret_cast<char*>(&header), sizeof header);
  if (sealed.empty() || header.epoch == master.epoch) return {};
  return conflict("the master key was rotated");
}

Binding next_binding(const Change& change, const std::optional<Binding>& current) {
  return {change.kind,
          change.name,
          current ? current->identifier : random_bytes(kIdentifierSize),
          {current ? current->version.count + 1 : 1, decode_u64(random_bytes(8))}};
}

}  // namespace

Result<std::optional<Row>> Ledger::get(Kind kind, std::string_view name) {
  PUDICA_TRY(catch_up());
  const StateLock lock(*this);
  // A caller who saw an unanchored change could take it for done.
  PUDICA_TRY(unanchored_.contains({kind, std::string(name)}) ? settle() : check_unsealed());
  const Authenticator checker = authenticator();
  Reader reader(keeper_.backend(), cache_, keeper_.head(), checker);
  std::optional<CheckedRow> row = PUDICA_TRY(count_damage(reader.get(kind, name)));
  if (!row) return std::nullopt;
  if (!row->contents) return count_damage<std::optional<Row>>(damaged_row(kind, name));
  return to_row(*std::move(row));
}

Result<std::vector<Row>> Ledger::list(Kind kind, std::string_view after, size_t limit) {
  PUDICA_TRY(catch_up());
  const StateLock lock(*this);
  PUDICA_TRY(settle());
  const Authenticator checker = authenticator();
  Reader reader(keeper_.backend(), cache_, keeper_.head(), checker);
  std::vector<CheckedRow> checked = PUDICA_TRY(count_damage(reader.list(kind, after, limit)));
  std::vector<Row> rows;
  for (CheckedRow& row : checked) {
    if (!row.contents) ++counters_.damaged_reads;
    rows.push_back(to_row(std::move(row)));
  }
  return rows;
}

Result<> Ledger::commit(std::span<const Change> changes, std::optional<uint64_t> caught_up) {
  PUDICA_TRY(check_limits(changes));
  for (ConflictBackoff backoff;;) {
    PUDICA_TRY(catch_up());
    Result<> result = commit_once(changes, caught_up);
    if (result.ok() || result.error().reason != "HEAD_MOVED") return result;
    PUDICA_TRY(backoff.wait());
  }
}

Result<> Ledger::commit_once(std::span<const Change> changes, std::optional<uint64_t> caught_up) {
  Result<> anchored;
  {
    const std::lock_guard writing(write_mutex_);
    const StateLock lock(*this);
    PUDICA_TRY(settle());
    if (changes.empty()) return {};
    if (caught_up && *caught_up != foreign_key_changes_) return conflict("a key was changed");
    PUDICA_TRY(count_damage(apply(changes)));
    for (const Change& change : changes) unanchored_.emplace(change.kind, change.name);
    anchored = settle();
    const auto removes_key = [](const Change& one) {
      return one.kind == Kind::kKey && !one.contents;
    };
    if (std::ranges::any_of(changes, removes_key)) keeper_.backend().scrub();
  }
  for (const Change& change : changes) announce_change(change.kind, change.name);
  return anchored;
}

Result<> Ledger::apply(std::span<const Change> changes) {
  Head head = keeper_.head();
  Tree tree(keeper_.backend(), cache_, head);
  Tree::Edits edits;
  Writes writes;
  std::vector<std::string> names;
  std::vector<std::string> rows;

  for (const Change& change : changes) {
    const std::optional<Binding> current = PUDICA_TRY(tree.find(change.kind, change.name));
    if (change.expected && *change.expected != (current ? current->version : Version())) {
      return conflict(cat(describe(change.kind, change.name), " was changed"));
    }
    if (current) --head.counts[change.kind];
    std::optional<Binding>& next = edits[{change.kind, change.name}];
    std::string name = row_entry(head.row_space, change.kind, change.name);
    if (!change.contents) {
      writes[name] = std::nullopt;
      continue;
    }
    PUDICA_TRY(check_epoch(change.contents->sealed, keeper_.header().master));
    ++head.counts[change.kind];
    next = next_binding(change, current);
    names.push_back(std::move(name));
    rows.push_back(encode(StoredRow{*next, *change.contents}));
  }

  rows = PUDICA_TRY(authenticator().tag_each(Domain::kRow, std::move(rows)));
  for (size_t i = 0; i < rows.size(); ++i) writes[names[i]] = std::move(rows[i]);
  head.root_page = PUDICA_TRY(tree.edit(edits, writes));
  return publish(std::move(head), keeper_.header(), std::move(writes));
}

}  // namespace pudica::store
