#include "store/transaction.h"

#include <algorithm>
#include <set>

#include "shared/base/text.h"
#include "store/tree/tree.h"

namespace pudica::store {
namespace {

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

Result<Transaction> build_transaction(std::span<const Change> changes, const AnchoredHead& current,
                                      PageCache& cache, const Authenticator& authenticator) {
  Head head = current.head();
  Tree tree(current.backend(), cache, head);
  Tree::Edits edits;
  Writes writes;
  std::vector<std::string> names;
  std::vector<std::string> rows;

  for (const Change& change : changes) {
    const std::optional<Binding> before = PUDICA_TRY(tree.find(change.kind, change.name));
    if (change.expected && *change.expected != (before ? before->version : Version())) {
      return conflict(cat(describe(change.kind, change.name), " was changed"));
    }
    if (before) --head.counts[change.kind];
    std::optional<Binding>& next = edits[{change.kind, change.name}];
    std::string name = row_entry(head.row_space, change.kind, change.name);
    if (!change.contents) {
      writes[name] = std::nullopt;
      continue;
    }
    PUDICA_TRY(check_epoch(change.contents->sealed, current.header().master));
    ++head.counts[change.kind];
    next = next_binding(change, before);
    names.push_back(std::move(name));
    rows.push_back(encode(StoredRow{*next, *change.contents}));
  }

  rows = PUDICA_TRY(authenticator.tag_each(Domain::kRow, std::move(rows)));
  for (size_t i = 0; i < rows.size(); ++i) writes[names[i]] = std::move(rows[i]);
  head.root_page = PUDICA_TRY(tree.edit(edits, writes));
  return Transaction{std::move(head), std::move(writes)};
}

}  // namespace pudica::store
