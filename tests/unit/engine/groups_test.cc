// Jobs that are given together run side by side where they can, and none affects another.
#include <set>

#include "fixture.h"

using reference::Bytes;
using reference::Curve;
using reference::Number;

namespace {

constexpr Curve kP256{PUDICA_SHAPE_P256};

// Jobs with a key and an input of their own.
struct Signing {
  void add(Rig& rig, const Curve& curve, size_t count = 1) {
    for (size_t i = 0; i < count; i++) {
      curves.push_back(curve);
      scalars.push_back(reference::random_below(rig.random, curve.order()));
      jobs.push_back({curve.operation(), rig.seal(curve.plain(scalars.back())),
                      curve.random_input(rig.random)});
    }
  }

  // All but those in `spared` must have been signed.
  void expect_signed(const std::vector<Outcome>& outcomes,
                     const std::set<size_t>& spared = {}) const {
    for (size_t i = 0; i < jobs.size(); i++) {
      if (spared.contains(i)) continue;
      EXPECT_TRUE(
          curves[i].verifies(curves[i].plain(scalars[i]), jobs[i].input, outcomes[i].output))
          << "job " << i << " of " << jobs.size() << ", shape " << curves[i].shape;
    }
  }

  std::vector<Curve> curves;
  std::vector<Number> scalars;
  std::vector<Job> jobs;
};

// The sizes of the groups that the register engine forms. No step runs, so any CPU will do.
std::vector<uint32_t> groups_of(const std::function<void(Rig&, Signing&)>& fill) {
  pudica_settings settings = settings_for(PUDICA_ENGINE_AVX512);
  settings.features |= PUDICA_CPU_AVX512;
  Rig rig(settings);
  Signing signing;
  fill(rig, signing);
  std::vector<uint32_t> sizes;
  uint32_t alone = 0;  // The rest of a refused group try again by themselves.
  rig.before_step = [&] {
    if (alone == 0) sizes.push_back(alone = rig.core()->geometry.jobs);
    alone--;
    return false;
  };
  rig.run(signing.jobs);
  return sizes;
}

}  // namespace

TEST(Grouping, FillsTheColumnsWithNeighboursOfOneType) {
  const auto sizes = groups_of([](Rig& rig, Signing& signing) {
    signing.add(rig, kP256, 11);
    signing.add(rig, {PUDICA_SHAPE_SECP256K1}, 2);
    signing.add(rig, reference::kEd25519, 8);
    signing.add(rig, {PUDICA_SHAPE_P384}, 5);
    signing.add(rig, {PUDICA_SHAPE_P521}, 3);
    signing.jobs.insert(signing.jobs.end(), 2,
                        {PUDICA_RSA, rig.seal(rsa_key(2048).plain()), Bytes(256, 7)});
  });
  EXPECT_EQ(sizes, (std::vector<uint32_t>{8, 3, 2, 8, 4, 1, 2, 1, 1, 1}));
}

TEST(Grouping, LeavesOutAJobThatIsNotSoundOrIsLong) {
  const auto sizes = groups_of([](Rig& rig, Signing& signing) {
    signing.add(rig, kP256, 7);
    signing.jobs[2].input.pop_back();
    signing.add(rig, reference::kEd25519, 4);
    signing.jobs[10].input[0] = 2;
    signing.add(rig, reference::kEd25519, 5);
    signing.jobs[13].input.resize(1 << 20);
  });
  EXPECT_EQ(sizes, (std::vector<uint32_t>{2, 4, 3, 2, 1, 2}));
}

class Groups : public EachEngine {};
FOR_EACH_ENGINE(Groups);

TEST_P(Groups, OfEverySizeSignAtAnyStepLength) {
  for (const uint32_t step_us : {1, PUDICA_DEFAULT_STEP_US}) {
    settings.step_us = step_us;
    restart();
    for (const Curve& curve : kCurves) {
      Signing signing;
      for (size_t size = 1; size <= PUDICA_GROUP_MAX + 1; size++) {
        signing.add(*rig, curve);
        signing.expect_signed(rig->run(signing.jobs));
      }
    }
  }
}

TEST_P(Groups, GiveEachJobItsOwnNonceAndDigest) {
  if (settings.engine != PUDICA_ENGINE_AVX512) GTEST_SKIP() << "it runs one job at a time";
  for (const Curve& curve : kCurves) {
    const size_t size = curve.size();
    std::vector<Number> nonces{curve.order() - 1, 1, 2, curve.order() - 2, 63, 64};
    while (nonces.size() < PUDICA_GROUP_MAX)
      nonces.push_back(reference::random_below(rig->random, curve.order()));
    Bytes given;
    for (const Number& nonce : nonces) given += nonce.big_endian(size);
    Signing signing;
    signing.add(*rig, curve, size == 32 ? 8 : 2);
    if (curve.operation() == PUDICA_ECDSA) signing.jobs[1].input = Bytes(size, 0);

    pudica_test_hooks.nonce = reinterpret_cast<const uint8_t*>(given.data());
    const std::vector<Outcome> outcomes = rig->run(signing.jobs);
    pudica_test_hooks.nonce = nullptr;
    for (size_t i = 0; i < outcomes.size(); i++)
      EXPECT_EQ(outcomes[i],
                gives(curve.sign(signing.scalars[i], nonces[i], signing.jobs[i].input)));
  }
}

TEST_P(Groups, ShareNoNonceEvenIfTheGeneratorRepeatsItself) {
  for (const Curve& curve : kCurves) {
    Signing signing;
    signing.add(*rig, curve, 3);
    const auto commitments = [&](const std::vector<Job>& jobs) {
      std::vector<Bytes> all;
      rig->random.seed(9);
      for (const Outcome& outcome : rig->run(jobs)) all.push_back(outcome.output.substr(0, 32));
      return all;
    };
    const Job& first = signing.jobs[0];
    const Job other_input{first.operation, first.key, signing.jobs[1].input};
    const Job other_key{first.operation, signing.jobs[2].key, first.input};
    std::set<Bytes> seconds;
    for (const Job& second : {first, other_input, other_key}) {
      const std::vector<Bytes> pair = commitments({first, second});
      EXPECT_NE(pair[0], pair[1]);
      seconds.insert(pair[1]);
    }
    EXPECT_EQ(seconds.size(), 3);
    EXPECT_TRUE(seconds.contains(commitments({first, first})[1])) << "the generator does repeat";
  }
}

TEST_P(Groups, ABadKeyOrInputFailsThatJobAlone) {
  for (const Curve& curve : {kP256, reference::kEd25519}) {
    for (size_t bad = 0; bad < PUDICA_GROUP_MAX; bad++) {
      const size_t short_input = (bad + 5) % PUDICA_GROUP_MAX;
      Signing signing;
      signing.add(*rig, curve, PUDICA_GROUP_MAX);
      signing.jobs[bad].key.back() ^= 1;
      std::vector<Outcome> outcomes = rig->run(signing.jobs);
      EXPECT_EQ(outcomes[bad], fails(PUDICA_BAD_KEY));
      signing.expect_signed(outcomes, {bad});

      signing.jobs[short_input].input.resize(1);
      outcomes = rig->run(signing.jobs);
      EXPECT_EQ(outcomes[bad], fails(PUDICA_BAD_KEY));
      EXPECT_EQ(outcomes[short_input], fails(PUDICA_BAD_REQUEST));
      signing.expect_signed(outcomes, {bad, short_input});
    }
  }
}

TEST_P(Groups, AMessageThatChangesFailsThatJobAlone) {
  Signing signing;
  signing.add(*rig, reference::kEd25519, 5);
  const uint32_t before_its_first = settings.engine == PUDICA_ENGINE_AVX512 ? 0 : 3;
  uint32_t started = 0;
  rig->before_step = [&] {
    const bool starts = rig->core()->step.next == rig->core()->program.instructions;
    if (starts && started++ == before_its_first) signing.jobs[3].input.back() ^= 1;
    return true;
  };
  const std::vector<Outcome> outcomes = rig->run(signing.jobs);
  EXPECT_EQ(outcomes[3], fails(PUDICA_FAULT));
  signing.expect_signed(outcomes, {3});
}

TEST_P(Groups, OneJobsDeadlineFailsNoOther) {
  settings.features |= PUDICA_CPU_RTM;
  settings.transactions = 1;
  restart();
  Signing signing;
  signing.add(*rig, kP256, 4);
  signing.jobs[2].deadline_ns = rig->now_ns;
  static int attempts;
  attempts = 0;
  pudica_test_hooks.aborts = [](void*, uint32_t* status, uint64_t*) {
    *status = 0;
    return ++attempts % 3 == 1;
  };
  const std::vector<Outcome> outcomes = rig->run(signing.jobs);
  pudica_test_hooks.aborts = nullptr;
  signing.expect_signed(outcomes, {2});
}

TEST_P(Groups, AllFailWithoutTheMasterKey) {
  Signing signing;
  signing.add(*rig, kP256, 3);
  rig->before_step = [] {
    pudica_master_key_wipe();
    return true;
  };
  EXPECT_EQ(rig->run(signing.jobs), std::vector(3, fails(PUDICA_KEY_LOST)));
}
