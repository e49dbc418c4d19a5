#include "shared/base/duration.h"

#include <gtest/gtest.h>

namespace pudica {
namespace {

TEST(Duration, IsReadableAndNeverTooShort) {
  const std::pair<int64_t, const char*> cases[] = {
      {10, "10 ms"},       {999, "999 ms"},          {1000, "1 s"},
      {1001, "2 s"},       {59'001, "1 min"},        {303'000, "5 min 3 s"},
      {3'599'001, "1 h"},  {3'600'001, "1 h 1 min"}, {30'520'000, "8 h 29 min"},
      {86'400'000, "24 h"}};
  for (const auto& [count, text] : cases) {
    EXPECT_EQ(format_duration(std::chrono::milliseconds(count)), text);
  }
}

}  // namespace
}  // namespace pudica
