#include <thread>

#include "policy/daily_use.h"
#include "pudica/v1/stored_key.pb.h"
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

TEST_F(QuotasTest, TodaysUseHasOwnOperationsAndOtherNodesBlocks) {
  key_.limits = {.daily = 1000};
  Quotas here = fresh_quotas();
  Quotas there = fresh_quotas();
  const auto used = [&](Quotas& node) { return node.use_of(*attempt().caller, key_)->used_today; };
  EXPECT_EQ(granted(here, 3), 3);
  EXPECT_EQ(used(here), 3);
  EXPECT_EQ(granted(there, 12), 12);
  EXPECT_EQ(used(here), 3 + 20);
  EXPECT_EQ(used(there), 10 + 12);
  unix_time_ += 86400;
  EXPECT_EQ(used(here), 0);
}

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

TEST_F(QuotasTest, TheItemsOfOneCallMeetEachLimitExactly) {
  for (const keys::Limits& limits :
       {keys::Limits{.rate = 1, .burst = 7}, {.in_flight = 7}, {.daily = 7}}) {
    key_.limits = limits;
    Quotas quotas = fresh_quotas();
    policy::Attempt call = attempt();
    const Quotas::Lease first = must(quotas.charge(call, key_));
    int items = 1;
    while (items < 100 && quotas.charge_again(call, key_, first).ok()) ++items;
    EXPECT_EQ(items, 7);
  }
}

TEST_F(QuotasTest, ALateRefundLiftsNoCallOverItsBurst) {
  key_.limits = {.rate = 1, .burst = 2};
  Quotas quotas = fresh_quotas();
  policy::Attempt call = attempt();
  const std::array waiting{must(quotas.charge(call, key_)), must(quotas.charge(call, key_))};
  ticks_ += 2000;
  const Quotas::Lease first = must(quotas.charge(call, key_));
  for (const Quotas::Lease& lease : waiting) quotas.refund(lease);
  int more = 0;
  while (more < 100 && quotas.charge_again(call, key_, first).ok()) ++more;
  EXPECT_EQ(more, 2);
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
  EXPECT_EQ(granted(after_the_clock_went_back, 15), 0);
}

TEST_F(QuotasTest, EachDateHasOneAllowanceInWhateverOrderDatesCome) {
  key_.limits = {.daily = 5};
  Quotas one = fresh_quotas();
  Quotas other = fresh_quotas();
  std::map<int64_t, int> given;
  for (int round = 0; round < 3; ++round) {
    for (const int64_t day : {0, 400, 0, 1, -3, 401, 2}) {
      unix_time_ = kNoon + day * 86400;
      given[day] += granted(one, 1) + granted(other, 1);
    }
  }
  for (const auto& [day, count] : given) EXPECT_EQ(count, 5) << day;
}

TEST_F(QuotasTest, AClockFromBeforeTheKeyGainsNothingThatDay) {
  key_.limits = {.daily = 5};
  key_.create_time = kNoon;
  Quotas quotas = fresh_quotas();
  EXPECT_EQ(granted(quotas, 2), 2);
  unix_time_ = 1000;
  EXPECT_EQ(granted(quotas, 9), 3);
  unix_time_ = kNoon;
  EXPECT_EQ(granted(quotas, 9), 0);
}

TEST_F(QuotasTest, AReleasedRowFromTheFutureLocksOneDay) {
  key_.limits = {.daily = 5};
  v1::stored::DailyUse released;
  released.set_day(kNoon / 86400 + 400);
  released.set_reserved(5);
  const store::Change row{store::Kind::kQuota, "key/" + to_hex(sha256(key_.id)), std::nullopt,
                          store::Contents{released.SerializeAsString()}};
  must(store_->commit({&row, 1}));
  Quotas quotas = fresh_quotas();
  policy::Attempt call = attempt();
  EXPECT_EQ(quotas.charge(call, key_).error().retry_after, std::chrono::hours(12));
  unix_time_ += 86400;
  EXPECT_EQ(granted(quotas, 9), 5);
}

TEST_F(QuotasTest, ARefundDoesNotCrossToAnotherDay) {
  key_.limits = {.daily = 2};
  Quotas quotas = fresh_quotas();
  EXPECT_EQ(granted(quotas, 9), 2);
  unix_time_ += int64_t{400} * 86400;
  policy::Attempt call = attempt();
  const Quotas::Lease lease = must(quotas.charge(call, key_));
  unix_time_ = kNoon;
  EXPECT_EQ(granted(quotas, 9), 0);
  quotas.refund(lease);
  EXPECT_EQ(granted(quotas, 9), 0);
}

TEST(DailyUse, StaysSmallAndADayThatItForgotIsNotWholeAgain) {
  v1::stored::DailyUse use;
  for (int64_t day = 20000; day < 20400; ++day) {
    policy::turn_to_day(use, day, 0);
    ASSERT_EQ(use.reserved(), 0U);
    use.set_reserved(5);
  }
  EXPECT_LT(use.ByteSizeLong(), 512U);
  policy::turn_to_day(use, 20100, 0);
  EXPECT_EQ(use.reserved(), 5U);
}

TEST(DailyUse, ACapCostsATpmTenWritesAtMost) {
  for (uint64_t cap = 1; cap < 1'000'000'000; cap += 1 + cap / 500) {
    int writes = 0;
    uint64_t reserved = 0;
    for (; reserved < cap; ++writes) reserved += policy::next_block(cap, reserved, true);
    ASSERT_EQ(reserved, cap);
    ASSERT_LE(writes, 10) << cap;
  }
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
