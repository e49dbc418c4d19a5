// No keystream is used twice, whatever the system's generator does.
#include <openssl/sha.h>

#include <algorithm>
#include <set>
#include <vector>

#include "engine/machine/core.h"
#include "engine/machine/testing.h"
#include "fixture.h"

extern "C" {
#include "engine/machine/sha512.h"
}

using reference::Bytes;
using reference::MasterKey;

namespace {

// Counts the blocks of keystream that encrypted during `work`, and the distinct ones among them.
std::pair<size_t, size_t> count_pads(const std::function<void()>& work) {
  std::vector<std::array<uint8_t, 16>> log(1 << 21);
  pudica_test_hooks.pad_log = log[0].data();
  work();
  log.resize((pudica_test_hooks.pad_log - log[0].data()) / 16);
  pudica_test_hooks.pad_log = nullptr;
  return {log.size(), std::set(log.begin(), log.end()).size()};
}

}  // namespace

class Repeats : public EachEngine {
 protected:
  // As a machine does that restarts from a snapshot: the same core and the same random bytes.
  Outcome run_from_snapshot(pudica_operation operation, const Bytes& key, const Bytes& input) {
    restart();
    const Outcome outcome = rig->run(operation, key, input);
    EXPECT_EQ(outcome.status, PUDICA_OK);
    return outcome;
  }
};
FOR_EACH_ENGINE(Repeats);

TEST_P(Repeats, NoKeystreamBlockEncryptsTwice) {
  const auto [blocks, distinct] = count_pads([&] {
    const Bytes door = rig->seal(import_key());
    const Bytes next = rig->seal(MasterKey{Bytes(32, 1), 2}.as_next());
    const Bytes record = rig->seal(rsa_key(2048).plain());
    const Bytes envelope = rsa_key(3072).envelope_for(rsa_key(2048).plain(), rig->random);
    // Each pass is a restart: the same master key and the same jobs, and other random bytes.
    for (int pass = 0; pass < 2; pass++) {
      restart();
      rig->random.seed(100 + pass);
      EXPECT_EQ(rig->run(PUDICA_UNWRAP, door, envelope).status, PUDICA_OK);
      EXPECT_EQ(rig->run(PUDICA_RESEAL, next, record).status, PUDICA_OK);
      EXPECT_EQ(rig->run(PUDICA_GENERATE, "", Bytes(1, PUDICA_SHAPE_P384)).status, PUDICA_OK);
      for (const int bits : {2048, 2048, 4096}) expect_signs(rsa_key(bits));
      for (const auto& curve : kCurves) expect_signs(curve);
    }
  });
  EXPECT_GT(blocks, 10000);
  EXPECT_EQ(distinct, blocks);
}

// A right result says nothing of the checkpoint's cipher, since whatever it seals it also unseals.
TEST(Checkpoints, AreTheSameWithAndWithoutVaes) {
  pudica_settings settings = settings_for(PUDICA_ENGINE_AVX2);
  if (!pudica_engine_runs(settings.engine, settings.features) ||
      (settings.features & PUDICA_CPU_VAES) == 0)
    GTEST_SKIP() << "this CPU lacks AVX2, ADX or VAES";
  settings.step_us = 1000000;  // Shorter steps would end in other places.
  const auto last_checkpoint = [&] {
    Rig rig(settings);
    EXPECT_EQ(rig.run(PUDICA_RSA, rig.seal(rsa_key(3072).plain()), Bytes(384, 7)).status,
              PUDICA_OK);
    return std::to_array(rig.core()->checkpoint);
  };
  const auto with_vaes = last_checkpoint();
  settings.features &= ~PUDICA_CPU_VAES;
  EXPECT_EQ(last_checkpoint(), with_vaes);
  EXPECT_LT(std::ranges::count(with_vaes, 0), std::ssize(with_vaes) / 2);
}

// first_counter() gives a step 2^16 counters. No step can take more of them than this one.
TEST_P(Repeats, TheLongestStepStaysWithinItsCounters) {
  reference::RsaKey key = rsa_key(4096);
  key.e = reference::Number::power_of_two(4096) - 1;
  while (key.e.inverse((key.p - 1) * (key.q - 1)) == 0) key.e = key.e - 2;
  settings.step_us = 1000000;
  restart();
  expect_signs(key);
  ASSERT_EQ(rig->counters().steps, 1);
  EXPECT_LT(std::ranges::max(rig->core()->slot_counters) - rig->core()->step.counter, 1 << 16);
}

// A long RSA key has one program with transactions, and another without.
TEST_P(Repeats, CopiesOfASnapshotShareNoKeystreamBetweenPrograms) {
  const Bytes record = rig->seal(rsa_key(3072).plain());
  pudica_test_hooks.aborts = [](void*, uint32_t*, uint64_t*) { return false; };
  settings.features |= PUDICA_CPU_RTM;
  settings.step_us = 1;
  const auto [blocks, distinct] = count_pads([&] {
    for (settings.transactions = 0; settings.transactions < 2; settings.transactions++)
      run_from_snapshot(PUDICA_RSA, record, Bytes(384, 7));
  });
  pudica_test_hooks.aborts = nullptr;
  EXPECT_EQ(distinct, blocks);
}

TEST_P(Repeats, TheKeystreamLogCatchesAStuckCounter) {
  rig->before_step = [&] {
    rig->core()->step.counter = 1;
    return true;
  };
  const auto [blocks, distinct] = count_pads([&] { expect_signs(rsa_key(2048)); });
  EXPECT_LT(distinct, blocks);
}

TEST_P(Repeats, CopiesOfASnapshotShareNoKeystreamBetweenJobs) {
  const Bytes door = rig->seal(import_key());
  const Bytes next = rig->seal(MasterKey{Bytes(32, 1), 2}.as_next());
  const std::array curves{rig->seal(kCurves[0].plain(5)), rig->seal(kCurves[0].plain(6))};
  const Bytes rsa = rig->seal(rsa_key(2048).plain());
  std::set<Bytes> identifiers;
  const auto make_record = [&](pudica_operation operation, const Bytes& key, const Bytes& input) {
    identifiers.insert(run_from_snapshot(operation, key, input).output.substr(16, 16));
  };
  settings.step_us = 10;
  const auto [blocks, distinct] = count_pads([&] {
    for (const char which : {0, 1}) {
      const Bytes envelope = rsa_key(3072).envelope_for(kCurves[0].plain(7 + which), rig->random);
      make_record(PUDICA_UNWRAP, door, envelope);
      make_record(PUDICA_RESEAL, next, curves.at(which));
      make_record(PUDICA_GENERATE, "", Bytes(1, static_cast<char>(kCurves.at(which).shape)));
      const Bytes occasion(PUDICA_OCCASION_SIZE, which);
      make_record(PUDICA_GENERATE, "", Bytes(1, PUDICA_SHAPE_ED25519) + occasion);
      Bytes ticket = Bytes(1, PUDICA_SHAPE_RSA_2048) + occasion;
      for (int job = 0; job < 3; job++)
        ticket = run_from_snapshot(PUDICA_GENERATE, "", ticket).output;
      run_from_snapshot(PUDICA_RSA, rsa, Bytes(256, which));
      for (const Bytes& key : curves) run_from_snapshot(PUDICA_ECDSA, key, Bytes(32, which));
    }
  });
  EXPECT_GT(blocks, 10000);
  EXPECT_EQ(distinct, blocks);
  EXPECT_EQ(identifiers.size(), 8);
}

// Aborts can cut one job differently in two copies, and then the checkpoints hold other values.
TEST_P(Repeats, CopiesOfASnapshotShareNoKeystreamBetweenWaysOfCuttingAJob) {
  const Bytes record = rig->seal(rsa_key(2048).plain());
  const auto pads_with = [&](uint32_t first_us, uint32_t second_us) {
    return count_pads([&] {
      for (const uint32_t step_us : {first_us, second_us}) {
        settings.step_us = step_us;
        run_from_snapshot(PUDICA_RSA, record, Bytes(256, 7));
      }
    });
  };
  const auto [blocks, distinct] = pads_with(30, 50);
  EXPECT_EQ(distinct, blocks);
  const auto [twice, once] = pads_with(50, 50);
  EXPECT_EQ(2 * once, twice) << "the control: both copies encrypt the very same values";
}

TEST(Sha512, AgreesWithOpenSslAtEveryLengthAndSplit) {
  reference::Random random(1);
  for (size_t size = 0; size < 400; size++) {
    const Bytes text = reference::random_bytes(random, size);
    const size_t split = random() % (size + 1);
    std::array<uint8_t, SHA512_SIZE> ours{};
    std::array<uint8_t, SHA512_SIZE> theirs{};
    sha512 hash{};
    pudica_sha512_begin(&hash);
    pudica_sha512_add(&hash, text.data(), split);
    pudica_sha512_add(&hash, text.data() + split, size - split);
    pudica_sha512_end(&hash, ours.data());
    SHA512(reinterpret_cast<const uint8_t*>(text.data()), size, theirs.data());
    EXPECT_EQ(ours, theirs) << size;
  }
}
