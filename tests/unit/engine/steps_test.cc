#include <algorithm>
#include <cmath>
#include <span>

#include "engine/machine/core.h"
#include "engine/machine/testing.h"
#include "fixture.h"

using reference::Bytes;

namespace {

constexpr uint32_t kConflict = 4;

// Aborts arrive at random at a steady rate, on a clock that counts the planner's cycles.
class Disturbance {
 public:
  explicit Disturbance(double mean_gap) {
    mean_gap_ = static_cast<uint64_t>(mean_gap);
    pudica_test_hooks.aborts = aborts;
  }
  ~Disturbance() { pudica_test_hooks.aborts = nullptr; }
  Disturbance(const Disturbance&) = delete;
  Disturbance& operator=(const Disturbance&) = delete;

 private:
  // Counts equal slices until one is hit, since no x87 code may run beside the master key.
  static bool aborts(void* host, uint32_t* status, uint64_t* cycles) {
    const uint64_t slice = std::min<uint64_t>(mean_gap_, 2000);
    for (uint64_t done = slice / 2; done < *cycles; done += slice) {
      if (static_cast<Rig*>(host)->random() % mean_gap_ >= slice) continue;
      *status = kConflict;
      *cycles = done;
      return true;
    }
    return false;
  }

  static inline uint64_t mean_gap_;
};

pudica_settings with_transactions(pudica_settings settings) {
  settings.features |= PUDICA_CPU_RTM;
  settings.transactions = 1;
  return settings;
}

double wasted_share(Rig& rig, double mean_gap, int signatures) {
  const Disturbance disturbance(mean_gap);
  const Bytes record = rig.seal(rsa_key(2048).plain());
  for (int i = 0; i < signatures; i++)
    EXPECT_EQ(rig.run(PUDICA_RSA, record, Bytes(256, 7)).status, PUDICA_OK);
  const auto wasted = static_cast<double>(rig.counters().wasted_cycles);
  return wasted / (wasted + static_cast<double>(rig.counters().committed_cycles));
}

}  // namespace

class Steps : public EachEngine {};
FOR_EACH_ENGINE(Steps);

TEST_P(Steps, AnyLengthGivesTheSameResults) {
  uint64_t steps_when_shorter = UINT64_MAX;
  for (const uint32_t step_us : {1, 7, 300, 1000000}) {
    settings.step_us = step_us;
    restart();
    expect_signs(rsa_key(2048));
    expect_signs(rsa_key(3072));
    for (const auto& curve : kCurves) expect_signs(curve);
    EXPECT_LT(rig->counters().steps, steps_when_shorter);
    steps_when_shorter = rig->counters().steps;
  }
  EXPECT_EQ(rig->counters().steps, 2 + kCurves.size() + 1);  // EdDSA has two acts.
}

TEST_P(Steps, LeaveTheArenaAllZero) {
  const auto arena_is_clean = [&] {
    size_t size = 0;
    const uint8_t* arena = pudica_core_arena(rig->core(), &size);
    return std::ranges::all_of(std::span(arena, size), [](uint8_t byte) { return byte == 0; });
  };
  rig->before_step = arena_is_clean;
  expect_signs(rsa_key(4096));
  expect_signs(kCurves[2]);
  EXPECT_TRUE(arena_is_clean());
}

TEST_P(Steps, EachChecksTheMasterKey) {
  int step = 0;
  rig->before_step = [&] {
    if (++step == 3) pudica_master_key_wipe();
    return true;
  };
  EXPECT_EQ(rig->run(PUDICA_RSA, rig->seal(rsa_key(2048).plain()), Bytes(256, 7)),
            fails(PUDICA_KEY_LOST));
  EXPECT_EQ(step, 3);
}

TEST_P(Steps, ARefusedStepEndsTheJobAndSparesTheNext) {
  int step = 0;
  rig->before_step = [&] { return ++step != 2; };
  EXPECT_EQ(rig->run(PUDICA_RSA, rig->seal(rsa_key(2048).plain()), Bytes(256, 7)),
            fails(PUDICA_INTERRUPTED));
  expect_signs(rsa_key(2048));
}

TEST_P(Steps, CountNoTransactionsWithoutThem) {
  expect_signs(rsa_key(2048));
  EXPECT_GT(rig->counters().steps, 1);
  EXPECT_EQ(rig->counters().starts + rig->counters().commits + rig->counters().committed_cycles, 0);
}

TEST_P(Steps, AdaptingCutsTheWasteFrom57ToUnder5Percent) {
  pudica_settings unsplit = with_transactions(settings);
  unsplit.step_us = 1000000;
  unsplit.fixed_steps = 1;
  Rig calm(unsplit);
  ASSERT_EQ(wasted_share(calm, 1e18, 1), 0);
  // With x aborts to an operation's length, the waste is 1 - x / (e^x - 1): 57% at x = 1.5.
  const double mean_gap = static_cast<double>(calm.counters().committed_cycles) / 1.5;

  Rig fixed(unsplit);
  EXPECT_NEAR(wasted_share(fixed, mean_gap, 150), 0.57, 0.07);
  for (const uint32_t step_us : {PUDICA_DEFAULT_STEP_US, 1000000}) {
    pudica_settings adaptive = with_transactions(settings);
    adaptive.step_us = step_us;
    Rig adapting(adaptive);
    const double waste = wasted_share(adapting, mean_gap, 100);
    RecordProperty("waste_from_" + std::to_string(step_us) + "_us", std::to_string(waste));
    EXPECT_LT(waste, 0.05);
  }
}

TEST_P(Steps, LengthenAgainWhenCalmReturns) {
  Rig adapting(with_transactions(settings));
  const uint32_t longest = adapting.core()->budget;
  wasted_share(adapting, 200000, 5);
  EXPECT_LT(adapting.core()->budget, longest / 2);
  wasted_share(adapting, 1e18, 20);
  EXPECT_EQ(adapting.core()->budget, longest);
}

TEST_P(Steps, BackOffAndGiveUpAtTheLimitOrTheDeadline) {
  const Disturbance always(1);
  Rig clogged(with_transactions(settings));
  EXPECT_EQ(clogged.run(PUDICA_MAC, "", Bytes(64, 0)), fails(PUDICA_CONTENDED));
  EXPECT_EQ(clogged.counters().aborts_conflict, PUDICA_DEFAULT_ABORT_LIMIT);
  EXPECT_EQ(clogged.counters().backoffs, (PUDICA_DEFAULT_ABORT_LIMIT / 5) - 1);
  EXPECT_EQ(clogged.counters().steps, 0);

  const uint64_t deadline = clogged.now_ns + 50000;
  EXPECT_EQ(clogged.run(PUDICA_MAC, "", Bytes(64, 0), deadline), fails(PUDICA_CONTENDED));
  EXPECT_EQ(clogged.now_ns, deadline);
  EXPECT_EQ(clogged.counters().give_ups, 2);
}

TEST(Settings, AreRefusedOutOfRangeOrWithoutTheirFeatures) {
  const auto refused = [](void (*change)(pudica_settings&)) {
    pudica_settings settings = settings_for(PUDICA_ENGINE_PORTABLE);
    settings.features = PUDICA_CPU_AES;
    change(settings);
    EXPECT_THROW(Rig{settings}, std::invalid_argument);
  };
  refused([](pudica_settings& s) { s.features = 0; });
  refused([](pudica_settings& s) { s.engine = PUDICA_ENGINE_AVX512; });
  refused([](pudica_settings& s) { s.engine = PUDICA_ENGINE_AVX2; });
  refused([](pudica_settings& s) { s.engine = PUDICA_ENGINE_AVX2 + 1; });
  refused([](pudica_settings& s) { s.transactions = 1; });
  refused([](pudica_settings& s) { s.step_us = 0; });
  refused([](pudica_settings& s) { s.abort_limit = 0; });
}
