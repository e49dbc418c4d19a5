// The two sides of `pudica audit verify --digests`.
#pragma once

#include <string>

#include "shared/audit/digest_set.h"
#include "shared/audit/format.h"

namespace pudica::cli {

// One digest a line, in hex. What follows a space is ignored, so sha256sum's output will do.
Result<audit::DigestSet> read_digests(const std::string& path);

// Which uses are compared. A time is the beginning of one as the log writes it.
struct UseFilter {
  // Adds what the record says was signed, in full or as a summary, if it passes.
  void add(const audit::RecordView& record, audit::DigestSet& digests) const;

  bool operator==(const UseFilter&) const = default;

  std::string key_id;
  std::string who;
  std::string since;
  std::string until;
};

}  // namespace pudica::cli
