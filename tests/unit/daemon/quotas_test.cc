#include <thread>

#include "unit/daemon/rig.h"

namespace pudica {
namespace {

using policy::Quotas;
using std::chrono::milliseconds;

constexpr int64_t kNoon = int64_t{20000} * 86400 + 43200;

class QuotasTest : public DaemonTest {
 protected:
  Quotas fresh_quotas() {
    return {*store_,
            {[this] { return Clock::time_point(milliseconds(ticks_)); },
             [this] { return unix_time_.load(); }}};
  }

  int granted(Quotas& quotas, int asked) {
    int count = 0;
    for (int i = 0; i < asked; ++i) {
      policy::Attempt call = attempt();
      const Result<Quotas::Lease> lease = quotas.charge(call, key_);
      if (!lease.ok()) continue;
      quotas.finish(*lease);
      ++count;
    }
    return count;
  }

  int granted_to_four_threads(Quotas& quotas, int rounds) {
    std::atomic<int> total{0};
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int round = 0; round < rounds; ++round) {
          ++ticks_;
          total += granted(quotas, 2);
        }
      });
    }
    threads.clear();
    return total;
  }

  keys::Key key_{.id = "key"};
  std::atomic<int64_t> ticks_{1};
  std::atomic<int64_t> unix_time_{kNoon};
};

TEST_F(QuotasTest, ARateIsExactUnderConcurrency) {
  key_.limits = {.rate = 250, .burst = 500};
  Quotas quotas = fresh_quotas();
  EXPECT_EQ(granted(quotas, 600), 500);
  EXPECT_NEAR(granted_to_four_threads(quotas, 2000), 8 * 250, 1);
}

TEST_F(QuotasTest, RetryAfterIsJustLongEnough) {
  key_.limits = {.rate = 0.5};
  Quotas quotas = fresh_quotas();
  EXPECT_EQ(granted(quotas, 5), 1);
  policy::Attempt call = attempt();
  EXPECT_EQ(quotas.charge(call, key_).error().retry_after, milliseconds(2000));
  ticks_ += 1999;
  EXPECT_EQ(granted(quotas, 1), 0);
  ticks_ += 2;
  EXPECT_EQ(granted(quotas, 5), 1);
}

TEST_F(QuotasTest, ARefundGivesBackEverything) {
  key_.limits = {.rate = 1, .in_flight = 1, .daily = 1};
  Quotas quotas = fresh_quotas();
  policy::Attempt call = attempt();
  quotas.refund(must(quotas.charge(call, key_)));
  EXPECT_EQ(granted(quotas, 5), 1);
}

TEST_F(QuotasTest, ADailyCapIsExactUnderConcurrencyAndTurnsAtMidnight) {
  key_.limits = {.daily = 20};
  Quotas quotas = fresh_quotas();
  EXPECT_EQ(granted_to_four_threads(quotas, 10), 20);
  policy::Attempt call = attempt();
  EXPECT_EQ(quotas.charge(call, key_).error().retry_after, std::chrono::hours(12));
  unix_time_ += 43199;
  EXPECT_EQ(granted(quotas, 1), 0);
  unix_time_ += 1;
  EXPECT_EQ(granted(quotas, 15), 15);
  unix_time_ = kNoon;
  Quotas after_the_clock_went_back = fresh_quotas();
  EXPECT_EQ(granted(after_the_clock_went_back, 15), 5);
}

TEST_F(QuotasTest, EachCrashLosesAtMostAHundredthOfACap) {
  key_.limits = {.daily = 1000};
  int total = 0;
  for (const int asked : {1, 95, 2000}) {
    Quotas quotas = fresh_quotas();
    total += granted(quotas, asked);
  }
  EXPECT_EQ(total, 1000 - 9 - 5);
}

TEST_F(QuotasTest, AnUnreadableCountCostsTheRestOfTheDayOnly) {
  key_.limits = {.daily = 5};
  const store::Change garble{store::Kind::kQuota, "key/" + to_hex(sha256(key_.id)), std::nullopt,
                             store::Contents{"\xff"}};
  must(store_->commit({&garble, 1}));
  Quotas quotas = fresh_quotas();
  EXPECT_EQ(granted(quotas, 9), 0);
  unix_time_ += 86400;
  EXPECT_EQ(granted(quotas, 9), 5);
}

TEST_F(QuotasTest, ManyOtherKeysDoNotMakeItForgetADebt) {
  Quotas quotas = fresh_quotas();
  key_.limits = {.rate = 1};
  for (const int expected : {1, 0}) {
    for (int i = 0; i < 3000; ++i) {
      key_.id = std::to_string(i);
      ASSERT_EQ(granted(quotas, 1), expected);
    }
  }
}

}  // namespace
}  // namespace pudica
