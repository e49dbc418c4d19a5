// Backups: a store's header and rows in one encrypted, authenticated stream.
// See docs/design/store.md.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "shared/base/file.h"
#include "store/store.h"

namespace pudica::store {

using Sink = std::function<Result<>(std::string_view bytes)>;

// Damaged rows are left out, and are in the findings.
Result<Findings> write_backup(Store& store, const Sink& sink, const Progress& progress);

// Nothing here is authentic until BackupReader::read has succeeded.
struct BackupFacts {
  Header header;
  int64_t create_time = 0;
  uint64_t generation = 0;
  uint64_t row_count = 0;  // in the store, damaged ones included
};

class BackupReader {
 public:
  // Reads the start of the file. `name` stands for it in messages.
  static Result<BackupReader> open(Fd file, std::string name);

  [[nodiscard]] const BackupFacts& facts() const { return facts_; }

  // Reads the rest. `on_rows` is given authentic rows in order, but only success at the end says
  // that they were all of one backup. `private_key` belongs to the header's backup_public_key.
  Result<> read(std::string_view private_key, const Authenticator& authenticator,
                const Reader::OnRows& on_rows);

 private:
  BackupReader(Fd file, std::string name) : file_(std::move(file)), name_(std::move(name)) {}

  Result<std::string> read_up_to(size_t size);
  Result<std::string> read_frame();
  Result<std::vector<CheckedRow>> check_rows(std::vector<std::string> entries,
                                             const Authenticator& authenticator) const;
  [[nodiscard]] Error damaged(std::string_view how) const;

  Fd file_;
  std::string name_;
  BackupFacts facts_;
  std::string ephemeral_key_;
  std::string start_;  // everything before the first chunk
};

}  // namespace pudica::store
