#include "unseal/recovery.h"

#include <array>

#include "config/load.h"
#include "keys/key_row.h"
#include "store/backup/recovery.h"
#include "unseal/open_header.h"
#include "unseal/plain_holder.h"

namespace pudica::unseal {
namespace {

using OnRows = store::Reader::OnRows;

// Exactly as the daemon would find it.
Result<store::Recovery> open_store(const StorePlace& place) {
  config::Flags flags{.config_file = place.config_file, .dev_folder = place.dev_folder};
  if (!place.store.empty()) flags.options.emplace_back("store", place.store);
  const store::Options options = PUDICA_TRY(config::load(flags)).store;
  if (options.path.has_parent_path()) PUDICA_TRY(make_folder(options.path.parent_path()));
  return store::Recovery::open(options);
}

// A backup with the keys that open it.
class OpenBackup {
 public:
  static Result<OpenBackup> open(store::BackupReader reader, const AskSecret& ask) {
    OpenHeader header = PUDICA_TRY(OpenHeader::open(reader.facts().header.bytes, ask));
    PlainHolder holder = PUDICA_TRY(PlainHolder::of(header.master_key()));
    return OpenBackup(std::move(reader), PUDICA_TRY(header.backup_key()), std::move(holder),
                      header.opening());
  }

  [[nodiscard]] const store::BackupFacts& facts() const { return reader_.facts(); }
  [[nodiscard]] const Opening& opening() const { return opening_; }
  store::Authenticator authenticator() { return {holder_, facts().header.store_id}; }

  Result<> read(const OnRows& on_rows, const Progress& progress) {
    return reader_.read(key_.view(), authenticator(),
                        [&](std::span<store::CheckedRow> rows) -> Result<> {
                          for (const store::CheckedRow& row : rows) {
                            keys_read_ += is_key(row.binding.kind) ? 1 : 0;
                          }
                          PUDICA_TRY(progress(rows_read_ += rows.size(), facts().row_count));
                          return on_rows(rows);
                        });
  }

  [[nodiscard]] BackupReport report() const {
    BackupReport made{
        .store_id = facts().header.store_id,
        .create_time = facts().create_time,
        .generation = facts().generation,
        .epoch = facts().header.master.epoch,
        .key_count = keys_read_,
        .missing_records = facts().row_count - std::min(rows_read_, facts().row_count)};
    for (const SlotInfo& slot : list_slots(facts().header.bytes)) made.slots.push_back(slot.name);
    return made;
  }

 private:
  OpenBackup(store::BackupReader reader, Secret key, PlainHolder holder, Opening opening)
      : reader_(std::move(reader)),
        key_(std::move(key)),
        holder_(std::move(holder)),
        opening_(std::move(opening)) {}

  store::BackupReader reader_;
  Secret key_;
  PlainHolder holder_;
  Opening opening_;
  uint64_t rows_read_ = 0;
  uint64_t keys_read_ = 0;
};

}  // namespace

Result<BackupReport> check_backup(BackupFile file, const AskSecret& ask) {
  static constexpr std::array kStates{"unknown", "enabled", "disabled", "deleted"};
  OpenBackup backup = PUDICA_TRY(OpenBackup::open(
      PUDICA_TRY(store::BackupReader::open(std::move(file.descriptor), file.name)), ask));
  std::vector<BackupReport::Key> listed;
  const auto list_keys = [&](std::span<store::CheckedRow> rows) -> Result<> {
    for (const store::CheckedRow& row : rows) {
      if (!is_key(row.binding.kind)) continue;
      const keys::Key key =
          PUDICA_TRY(keys::key_of_row({row.binding.name, row.binding.version, *row.contents}));
      listed.push_back({key.id, key.public_key.type_name,
                        kStates.at(static_cast<size_t>(key.state)), key.label});
    }
    return {};
  };
  PUDICA_TRY(backup.read(list_keys, file.progress));
  BackupReport report = backup.report();
  report.keys = std::move(listed);
  std::ranges::stable_sort(report.keys, {}, &BackupReport::Key::id);
  return report;
}

Result<BackupReport> restore_backup(BackupFile file, const StorePlace& place, bool overwrite,
                                    const AskSecret& ask) {
  store::BackupReader reader =
      PUDICA_TRY(store::BackupReader::open(std::move(file.descriptor), file.name));
  store::Recovery recovery = PUDICA_TRY(open_store(place));
  PUDICA_TRY(recovery.check_can_restore(reader.facts(), overwrite));
  OpenBackup backup = PUDICA_TRY(OpenBackup::open(std::move(reader), ask));
  recovery.set_opened_with(describe_opening(backup.opening()));
  PUDICA_TRY(recovery.restore(backup.facts(), backup.authenticator(), [&](const OnRows& on_rows) {
    return backup.read(on_rows, file.progress);
  }));
  BackupReport report = backup.report();
  report.root = recovery.root();
  return report;
}

Result<std::string> reanchor(const StorePlace& place, const AskSecret& ask) {
  store::Recovery recovery = PUDICA_TRY(open_store(place));
  PUDICA_TRY(recovery.check_can_reanchor());
  const OpenHeader header = PUDICA_TRY(OpenHeader::open(recovery.header().bytes, ask));
  PlainHolder holder = PUDICA_TRY(PlainHolder::of(header.master_key()));
  recovery.set_opened_with(describe_opening(header.opening()));
  PUDICA_TRY(recovery.reanchor({holder, header.store_id()}));
  return header.store_id();
}

}  // namespace pudica::unseal
