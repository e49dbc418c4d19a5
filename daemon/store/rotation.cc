#include "store/rotation.h"

#include <vector>

namespace pudica::store {

Result<Writes> Rotation::reseal(std::span<CheckedRow> rows, MasterKeyHolder& holder) const {
  std::vector<StoredRow> stored;
  std::vector<std::string> records;
  for (CheckedRow& row : rows) {
    stored.push_back({row.binding, std::move(row.contents).value_or(Contents())});
    if (!stored.back().contents.sealed.empty()) records.push_back(stored.back().contents.sealed);
  }
  records = PUDICA_TRY(holder.reseal(records, next_master));

  std::vector<std::string> entries;
  auto record = records.begin();
  for (StoredRow& row : stored) {
    if (!row.contents.sealed.empty()) row.contents.sealed = std::move(*record++);
    entries.push_back(encode(row));
  }
  entries = PUDICA_TRY(next_authenticator(holder).tag_each(Domain::kRow, std::move(entries)));

  Writes writes;
  for (size_t i = 0; i < rows.size(); ++i) {
    const Binding& binding = rows[i].binding;
    writes[row_entry(head.row_space, binding.kind, binding.name)] = std::move(entries[i]);
  }
  return writes;
}

}  // namespace pudica::store
