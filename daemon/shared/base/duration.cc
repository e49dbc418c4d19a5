#include "shared/base/duration.h"

#include "shared/base/text.h"

namespace pudica {
namespace {

// `large` is the unit that has sixty of `small`.
std::string in_sixties(int64_t count, std::string_view large, std::string_view small) {
  if (count < 60) return cat(count, small);
  return cat(count / 60, large, count % 60 == 0 ? "" : cat(" ", count % 60, small));
}

}  // namespace

std::string format_duration(std::chrono::milliseconds duration) {
  using std::chrono::ceil;
  if (duration < std::chrono::seconds(1)) return cat(duration.count(), " ms");
  const auto seconds = ceil<std::chrono::seconds>(duration);
  if (seconds < std::chrono::hours(1)) return in_sixties(seconds.count(), " min", " s");
  return in_sixties(ceil<std::chrono::minutes>(duration).count(), " h", " min");
}

}  // namespace pudica
