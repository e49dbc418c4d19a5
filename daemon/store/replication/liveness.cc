#include "store/replication/liveness.h"

#include <algorithm>

#include "shared/base/duration.h"
#include "shared/base/log.h"
#include "shared/base/text.h"

namespace pudica::store {

void Liveness::record(Clock::time_point asked, const Error* failure) {
  const std::lock_guard lock(mutex_);
  if (failure == nullptr) {
    confirmed_ = std::max(confirmed_.load(), asked);
    if (std::exchange(failure_, std::nullopt)) log_info("in touch with the store again");
  } else if (asked > confirmed_.load() && failure->reason != "STOPPING") {
    if (!failure_ || failure_->reason != failure->reason) log_error(failure->message);
    failure_ = *failure;
  }
}

std::optional<Error> Liveness::outage() const {
  const std::lock_guard lock(mutex_);
  return failure_ && failure_->reason == "STORE_UNREACHABLE" ? failure_ : std::nullopt;
}

Result<> Liveness::check() const {
  if (since_sync() < cutoff_) return {};
  const std::lock_guard lock(mutex_);
  return Error{
      Category::kUnavailable, "STORE_CUT_OFF",
      cat("this node has stopped signing, as it could not confirm its keys for ",
          format_duration(cutoff_), ": ", failure_ ? failure_->message : "etcd does not answer"),
      std::chrono::seconds(1)};
}

}  // namespace pudica::store
