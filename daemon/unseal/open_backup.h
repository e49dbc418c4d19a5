// A backup with the keys that open it.
#pragma once

#include "keys/key.h"
#include "store/backup/backup.h"
#include "unseal/backup_report.h"
#include "unseal/open_header.h"
#include "unseal/plain_holder.h"

namespace pudica::unseal {

// It keeps keys that are derived from the master key, and not that itself.
class OpenBackup {
 public:
  static Result<OpenBackup> open(store::BackupReader reader, const AskSecret& ask);
  // `header` is the reader's own.
  static Result<OpenBackup> open(store::BackupReader reader, const OpenHeader& header);

  [[nodiscard]] const store::BackupFacts& facts() const { return reader_.facts(); }
  [[nodiscard]] const Opening& opening() const { return opening_; }
  store::Authenticator authenticator() { return {holder_, facts().header.store_id}; }

  Result<> read(const store::Reader::OnRows& on_rows, const Progress& progress);
  [[nodiscard]] BackupReport report() const;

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

BackupReport::Key listing_of(const keys::Key& key);

}  // namespace pudica::unseal
