#include "unseal/key_recovery.h"

#include "keys/key_row.h"
#include "keys/recovered.h"
#include "shared/base/text.h"
#include "shared/envelope/envelope.h"
#include "shared/envelope/sealing.h"
#include "unseal/open_backup.h"

namespace pudica::unseal {
namespace {

Result<store::Row> find_key_row(OpenBackup& backup, const std::string& id, const BackupFile& file) {
  std::optional<store::Row> found;
  std::string labelled;
  const auto look = [&](std::span<store::CheckedRow> rows) -> Result<> {
    for (const store::CheckedRow& row : rows) {
      if (row.binding.name != id) continue;
      // Of two kinds of row with one ID, the daemon too takes the first.
      if (is_key(row.binding.kind) && !found) found = {id, row.binding.version, *row.contents};
      if (row.binding.kind == store::Kind::kLabel) labelled = row.contents->value;
    }
    return {};
  };
  PUDICA_TRY(backup.read(look, file.progress));
  if (found) return *std::move(found);

  std::string advice = "`pudica restore --check` lists those that it has";
  if (!labelled.empty() && labelled != id) {
    advice = cat("that is the label of ", quote(labelled), ", so give that ID");
  } else if (backup.report().missing_records > 0) {
    advice = "records were damaged when it was made, so try an older one";
  }
  return Error{Category::kNotFound, "KEY_NOT_FOUND",
               cat("the backup ", file.name, " has no key ", quote(id), "; ", advice)};
}

}  // namespace

Result<RecoveredKey> recover_key(BackupFile file, const WantedKey& wanted, const AskSecret& ask) {
  store::BackupReader reader =
      PUDICA_TRY(store::BackupReader::open(std::move(file.descriptor), file.name));
  const OpenHeader header = PUDICA_TRY(OpenHeader::open(reader.facts().header.bytes, ask));
  OpenBackup backup = PUDICA_TRY(OpenBackup::open(std::move(reader), header));
  const store::Row row = PUDICA_TRY(find_key_row(backup, wanted.id, file));
  const keys::Key key = PUDICA_TRY(keys::key_of_row(row));
  RecoveredKey recovered{
      .key = listing_of(key), .public_key = key.public_key.der, .backup = backup.report()};
  const BackupReport& report = recovered.backup;
  recovered.terms =
      PUDICA_TRY(keys::terms_of_recovery(row, wanted.new_id,
                                         {report.store_id, report.create_time, report.generation,
                                          wanted.backup_path, describe_opening(header.opening())}));
  const PlainRecord plain = PUDICA_TRY(open_record(row.contents.sealed, header.master_key()));
  recovered.envelope =
      PUDICA_TRY(write_envelope(plain, wanted.import_public_key, nullptr, recovered.terms));
  return recovered;
}

}  // namespace pudica::unseal
