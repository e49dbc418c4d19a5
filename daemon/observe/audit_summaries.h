// Sums the uses of busy keys, so that the log grows with time and not with their number.
#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "shared/audit/digest_set.h"
#include "shared/audit/format.h"

namespace pudica::observe {

// Uses are alike if all but their digests agree. Not thread-safe: a worker does the arithmetic in
// one of its own, and merges that under the log's lock.
class UseSummaries {
 public:
  void add(const audit::Event& event);
  void merge(UseSummaries&& other);

  // A `summary` record for each kind. None is left.
  std::vector<audit::RecordBody> take();

  [[nodiscard]] size_t size() const { return sums_.size(); }

 private:
  // who, action, key, key_uid, detail, address, serial
  using Kind = std::tuple<std::string, std::string, std::string, std::string, std::string,
                          std::string, std::string>;
  struct Sum {
    std::string since = audit::record_time_now();
    audit::DigestSet digests;
  };

  std::map<Kind, Sum, std::less<>> sums_;
};

}  // namespace pudica::observe
