// No caller can make the audit log or the metrics grow without bound.
#include <gtest/gtest.h>

#include "observe/refusal_sums.h"
#include "observe/tally.h"
#include "shared/base/text.h"

namespace pudica::observe {
namespace {

using std::chrono::milliseconds;
using std::chrono::minutes;

struct Flood {
  uint64_t records = 0;
  uint64_t counted = 0;
};

// Ten simulated minutes of refusals, each for a key that was never asked for before.
constexpr uint64_t kRefusals = 12000;
Flood flood(uint64_t callers) {
  RefusalSums sums;
  RefusalSums::Time now;
  Flood seen;
  const auto take = [&](RefusalSums::Time time) {
    for (const audit::RecordBody& body : sums.take_due(time)) {
      ++seen.records;
      seen.counted += audit::RecordView(body.json()).number("count").value_or(0);
    }
  };
  for (uint64_t i = 0; i < kRefusals; ++i, now += milliseconds(50)) {
    const std::string who = cat("uid:", i % callers);
    const std::string key = cat("key-", i);
    sums.add({.who = who, .action = "Sign", .key = key, .outcome = "DENIED"}, now);
    if (i % 10 == 0) take(now);
  }
  for (int i = 0; i < 10; ++i) take(now += minutes(1));
  EXPECT_TRUE(sums.empty());
  return seen;
}

TEST(RefusalSums, AFloodIsCountedExactlyInFewRecords) {
  const Flood one = flood(1);
  EXPECT_EQ(one.counted, kRefusals);
  EXPECT_LT(one.records, 10 * RefusalSums::kKindsPerCaller);

  const Flood many = flood(kRefusals);
  EXPECT_EQ(many.counted, kRefusals);
  EXPECT_LT(many.records, 10 * RefusalSums::kKinds);
}

TEST(RefusalSums, AFloodDoesNotHideAnotherCallersFirstRefusal) {
  RefusalSums sums;
  for (int i = 0; i < 2000; ++i) sums.add({.who = "uid:1", .key = cat("key-", i)}, {});
  sums.take_due({});
  EXPECT_TRUE(sums.add({.who = "uid:2", .key = "root-ca"}, {}));
  EXPECT_EQ(audit::RecordView(sums.take_due({}).at(0).json()).text("key"), "root-ca");
}

TEST(Tally, KeepsTheTotalAndTheIdentityPastItsBound) {
  Tally tally("t", "", {"identity", "key"});
  for (int i = 0; i < 1000; ++i) tally.add({"uid:1", cat("key-", i)});
  EXPECT_EQ(tally.collect({}).metric.size(), Tally::kSeries + 1);
  for (int i = 0; i < 1000; ++i) tally.add({cat("uid:", i), "key"});

  const auto metrics = tally.collect({}).metric;
  EXPECT_EQ(metrics.size(), 2 * Tally::kSeries + 1);
  double total = 0;
  for (const auto& metric : metrics) total += metric.counter.value;
  EXPECT_EQ(total, 2000);
}

TEST(Tally, MakesRoomByForgettingIdleSeries) {
  Tally tally("t", "", {"identity"});
  for (size_t i = 0; i < Tally::kSeries; ++i) tally.add({cat("uid:", i)});
  tally.collect({});
  tally.add({"uid:0"});
  tally.collect(Tally::Time(minutes(16)));
  const auto metrics = tally.collect(Tally::Time(minutes(16))).metric;
  ASSERT_EQ(metrics.size(), 1);
  EXPECT_EQ(metrics[0].counter.value, 2);
}

TEST(Tally, LabelsAreValidText) {
  Tally tally("t", "", {"identity", "key"});
  tally.add({"a\nb\xff", ""});
  const auto labels = tally.collect({}).metric.at(0).label;
  ASSERT_EQ(labels.size(), 2);
  EXPECT_EQ(labels[0].value, R"(a\x0ab\xff)");
}

}  // namespace
}  // namespace pudica::observe
