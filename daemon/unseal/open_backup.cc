#include "unseal/open_backup.h"

#include <array>

namespace pudica::unseal {

Result<OpenBackup> OpenBackup::open(store::BackupReader reader, const AskSecret& ask) {
  const OpenHeader header = PUDICA_TRY(OpenHeader::open(reader.facts().header.bytes, ask));
  return open(std::move(reader), header);
}

Result<OpenBackup> OpenBackup::open(store::BackupReader reader, const OpenHeader& header) {
  PlainHolder holder = PUDICA_TRY(PlainHolder::of(header.master_key()));
  return OpenBackup(std::move(reader), PUDICA_TRY(header.backup_key()), std::move(holder),
                    header.opening());
}

Result<> OpenBackup::read(const store::Reader::OnRows& on_rows, const Progress& progress) {
  const auto count = [&](std::span<store::CheckedRow> rows) -> Result<> {
    for (const store::CheckedRow& row : rows) keys_read_ += is_key(row.binding.kind) ? 1 : 0;
    PUDICA_TRY(progress(rows_read_ += rows.size(), facts().row_count));
    return on_rows(rows);
  };
  return reader_.read(key_.view(), authenticator(), count);
}

BackupReport OpenBackup::report() const {
  BackupReport made{.store_id = facts().header.store_id,
                    .create_time = facts().create_time,
                    .generation = facts().generation,
                    .epoch = facts().header.master.epoch,
                    .key_count = keys_read_,
                    .missing_records = facts().row_count - std::min(rows_read_, facts().row_count)};
  for (const SlotInfo& slot : list_slots(facts().header.bytes)) made.slots.push_back(slot.name);
  return made;
}

BackupReport::Key listing_of(const keys::Key& key) {
  static constexpr std::array kStates{"unknown", "enabled", "disabled", "deleted"};
  return {key.id, key.public_key.type_name, kStates.at(static_cast<size_t>(key.state)), key.label};
}

}  // namespace pudica::unseal
