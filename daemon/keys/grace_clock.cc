#include "keys/grace_clock.h"

#include <algorithm>
#include <string>

#include "shared/base/text.h"

namespace pudica::keys {
namespace {

constexpr std::string_view kGraceClockRow = "grace-clock";

struct GraceReading {
  uint64_t seconds = 0;
  std::optional<store::Version> version;  // nullopt if the row is damaged
};

// A damaged count starts again, which only makes keys wait longer.
Result<GraceReading> read_grace_clock(store::Store& store) {
  const Result<std::optional<store::Row>> read = store.get(store::Kind::kSetting, kGraceClockRow);
  if (!read.ok() && read.error().category == Category::kDataLoss) return GraceReading{};
  const store::Row row = PUDICA_TRY(read).value_or(store::Row());
  return GraceReading{parse_number(row.contents.value).value_or(0), row.version};
}

}  // namespace

Result<uint64_t> GraceClock::upper_bound() {
  return PUDICA_TRY(read_grace_clock(store_)).seconds + kLongestStep.count();
}

// Only the node that finds the row as it was may add the time since, so none is counted twice.
Result<uint64_t> GraceClock::advance(Clock::time_point now) {
  GraceReading reading = PUDICA_TRY(read_grace_clock(store_));
  if (reading.version) {
    if (reading.version != seen_) {
      seen_ = reading.version;
      seen_at_ = now;
    }
    const auto passed = std::chrono::floor<std::chrono::seconds>(now - seen_at_);
    if (passed < step_) return reading.seconds;
    reading.seconds += std::min(passed, kLongestStep).count();
  }
  const store::Change change{store::Kind::kSetting, std::string(kGraceClockRow), reading.version,
                             store::Contents{std::to_string(reading.seconds)}};
  const Result<> committed = store_.commit({&change, 1}, {}, store::Room::kReserve);
  if (!committed.ok() && committed.error().category != Category::kAborted) return committed.error();
  step_ = std::min(2 * step_, kLongestStep);
  reading = PUDICA_TRY(read_grace_clock(store_));
  seen_ = reading.version;
  seen_at_ = std::max(now, Clock::now());
  return reading.seconds;
}

}  // namespace pudica::keys
