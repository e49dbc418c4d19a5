#include "unseal/recovery.h"

#include "config/load.h"
#include "keys/key_row.h"
#include "store/backup/recovery.h"
#include "unseal/open_backup.h"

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

}  // namespace

Result<BackupReport> check_backup(BackupFile file, const AskSecret& ask) {
  OpenBackup backup = PUDICA_TRY(OpenBackup::open(
      PUDICA_TRY(store::BackupReader::open(std::move(file.descriptor), file.name)), ask));
  std::vector<BackupReport::Key> listed;
  const auto list_keys = [&](std::span<store::CheckedRow> rows) -> Result<> {
    for (const store::CheckedRow& row : rows) {
      if (!is_key(row.binding.kind)) continue;
      const keys::Key key =
          PUDICA_TRY(keys::key_of_row({row.binding.name, row.binding.version, *row.contents}));
      listed.push_back(listing_of(key));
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
