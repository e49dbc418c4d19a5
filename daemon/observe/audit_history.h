// Saves what must outlast an audit file before that file is pruned: the management records, and the
// uses of marked keys. They go into a signed chain of their own, which is never pruned.
#pragma once

#include <atomic>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "observe/audit_chain.h"
#include "observe/audit_options.h"
#include "observe/audit_signing.h"
#include "shared/audit/verify.h"

namespace pudica::observe {

// The daemon signs the copies, so it first verifies the originals, and writes down what it finds
// wrong: pruning must not wash a forgery clean. Not thread-safe.
class AuditHistory {
 public:
  AuditHistory(const AuditOptions& options, SignCheckpoint sign, AuditPublicKey public_key)
      : options_(options), sign_(std::move(sign)), public_key_(std::move(public_key)) {}

  // How far the log's records have been dealt with. A run's first call asks the log's signed
  // `prune` records, since the history's own files cannot say whether they were cut.
  Result<audit::Pruning> progress(std::span<const audit::File> log,
                                  const std::atomic<bool>& stopping);

  // Passes over records that are known to hold nothing to keep.
  void skip_through(uint64_t sequence) { progress_->through = sequence; }

  // Saves from log[0], which has a successor. Returns the damage that it found and recorded, if
  // any.
  Result<std::string> save(std::span<const audit::File> log);

 private:
  // The history's end, and what is wrong with it.
  struct End {
    AuditChain chain;
    std::string damage;
  };

  Result<End> open_end(const std::string& public_key) const;
  Result<> copy(std::span<const audit::File> log, const std::string& public_key, End& end) const;
  Result<audit::ChainHead> sign_end(AuditChain& chain) const;

  const AuditOptions& options_;
  const SignCheckpoint sign_;
  const AuditPublicKey public_key_;
  std::optional<audit::Pruning> progress_;
  std::optional<audit::ChainHead> last_written_;
};

}  // namespace pudica::observe
