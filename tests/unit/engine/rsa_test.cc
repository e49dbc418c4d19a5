#include "engine/machine/core.h"
#include "fixture.h"

using reference::Bytes;
using reference::Number;
using reference::RsaKey;

class Rsa : public EachEngine {};
FOR_EACH_ENGINE(Rsa);

TEST_P(Rsa, AgreesWithOpenSslOnRandomKeys) {
  for (const int bits : {2048, 3072, 4096}) expect_signs(rsa_key(bits));
  for (int i = 0; i < 3; i++) expect_signs(RsaKey::generate(rig->random, 1024, 1024));
}

TEST_P(Rsa, AgreesOnEdgeInputs) {
  for (const int bits : {2048, 3072, 4096}) {
    const RsaKey& key = rsa_key(bits);
    const Number all_ones = Number::power_of_two(bits - 1) - 1;
    for (const Number& message : {Number(0), Number(1), key.n() - 1, key.p, key.q, all_ones,
                                  all_ones.power(key.e, key.n())})
      expect_signs(key, message);
  }
}

TEST_P(Rsa, TakesPrimesWhoseLimbsAreAllOnesOrAllZeros) {
  for (const int bits : {1024, 1536, 2048}) {
    const Number ones = RsaKey::prime_from(Number::power_of_two(bits) - 1, false);
    const Number zeros = RsaKey::prime_from(Number::power_of_two(bits - 1) + 1, true);
    for (const RsaKey& key : {RsaKey{ones, zeros, 65537}, RsaKey{zeros, ones, 65537}}) {
      expect_signs(key);
      expect_signs(key, key.n() - 2);
    }
  }
}

TEST_P(Rsa, TakesOddSizesAndUnequalPrimesInEitherOrder) {
  for (const auto& [p_bits, q_bits] :
       {std::pair{512, 512}, {1023, 1024}, {1025, 1024}, {1100, 948}, {1537, 600}, {2040, 17}}) {
    const RsaKey key = RsaKey::generate(rig->random, p_bits, q_bits);
    expect_signs(key);
    expect_signs({key.q, key.p, key.e});
  }
}

TEST_P(Rsa, RetriesWhenTheBlindingValueIsAMultipleOfATinyPrime) {
  for (int i = 0; i < 8; i++) {
    expect_signs({3, rsa_key(2048).q, 65537});
    expect_signs({rsa_key(2048).p, 3, 65537});
  }
}

TEST_P(Rsa, TakesAnyPublicExponent) {
  for (const Number& e : {Number(3), Number(0xffffffffffffffc5), Number::power_of_two(2000) + 1})
    expect_signs(RsaKey::generate(rig->random, 1024, 1024, e));
}

TEST_P(Rsa, RefusesAnInputOutOfRange) {
  const Bytes record = rig->seal(rsa_key(2048).plain());
  for (const Bytes& input : {rsa_key(2048).n().big_endian(256), Bytes(256, '\xff'), Bytes(255, 1),
                             Bytes(257, 0), Bytes(), Bytes(PUDICA_INPUT_MAX + 1, 0)})
    EXPECT_EQ(rig->run(PUDICA_RSA, record, input), fails(PUDICA_BAD_REQUEST));
}

TEST_P(Rsa, WithholdsTheResultWhenOneHalfIsWrong) {
  for (const int bits : {2048, 3072, 4096}) {
    for (const int field : {PUDICA_RSA_DP, PUDICA_RSA_DQ, PUDICA_RSA_QINV}) {
      reference::Key key = rsa_key(bits).plain();
      key.private_part[(field * bits / 16) + 9] ^= 4;
      EXPECT_EQ(rig->run(PUDICA_RSA, rig->seal(key), Bytes(bits / 8, 7)), fails(PUDICA_FAULT));
    }
  }
}

// Counter mode carries a flipped bit of the checkpoint straight into the sealed value.
TEST_P(Rsa, WithholdsTheResultAfterAFaultDuringEitherExponentiation) {
  settings.step_us = 10;
  restart();
  const Bytes record = rig->seal(rsa_key(2048).plain());
  ASSERT_EQ(rig->run(PUDICA_RSA, record, Bytes(256, 7)).status, PUDICA_OK);
  const uint64_t steps = rig->counters().steps;
  for (const uint64_t faulty_step : {steps / 4, steps * 3 / 4}) {
    uint64_t step = 0;
    rig->before_step = [&] {
      if (step++ == faulty_step) rig->core()->checkpoint[1] ^= 1;
      return true;
    };
    EXPECT_EQ(rig->run(PUDICA_RSA, record, Bytes(256, 7)), fails(PUDICA_FAULT));
  }
}

TEST_P(Rsa, NoFlippedCheckpointBitGivesAWrongSignature) {
  const RsaKey& key = rsa_key(2048);
  const Bytes record = rig->seal(key.plain());
  const Outcome right = rig->run(PUDICA_RSA, record, Bytes(256, 7));
  const uint64_t steps = rig->counters().steps;
  int withheld = 0;
  for (int i = 0; i < 60; i++) {
    uint64_t countdown = rig->random() % steps;
    rig->before_step = [&] {
      if (countdown-- == 0) rig->core()->checkpoint[rig->random() % 3200] ^= 1 << (i % 8);
      return true;
    };
    const Outcome outcome = rig->run(PUDICA_RSA, record, Bytes(256, 7));
    EXPECT_TRUE(outcome == right || outcome == fails(PUDICA_FAULT));
    withheld += static_cast<int>(outcome.status == PUDICA_FAULT);
  }
  EXPECT_GT(withheld, 5);
}

// A slot that is unsealed under another's counter, and then released, would give away that pad.
TEST_P(Rsa, NoFlippedBitOfTheResultOrItsCounterGetsPastTheCheck) {
  constexpr uint32_t kVariables = WIDEST_VARIABLES;
  settings.step_us = 1;
  restart();
  pudica_core& core = *rig->core();
  const Bytes record = rig->seal(rsa_key(2048).plain());
  const Outcome right = rig->run(PUDICA_RSA, record, Bytes(256, 7));
  const uint64_t steps = rig->counters().steps;
  int withheld = 0;
  for (const uint64_t steps_left : {1, 2, 5}) {
    for (uint32_t target = 0; target < 2 * kVariables; target++) {
      uint64_t countdown = steps - steps_left;
      rig->before_step = [&] {
        if (countdown-- != 0) return true;
        if (target < kVariables)
          core.slot_counters[target] ^= 2;
        else
          core.checkpoint[(target - kVariables) * slot_stride(core)] ^= 2;
        return true;
      };
      const Outcome outcome = rig->run(PUDICA_RSA, record, Bytes(256, 7));
      EXPECT_TRUE(outcome == right || outcome == fails(PUDICA_FAULT))
          << steps_left << ", " << target;
      withheld += static_cast<int>(outcome.status == PUDICA_FAULT);
    }
  }
  EXPECT_GT(withheld, 10);
}
