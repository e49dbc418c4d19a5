// The engine's RSA keys, worked out again from the master key and the first ticket.
#include <cstring>
#include <set>
#include <vector>

#include "engine/machine/core.h"
#include "fixture.h"

using reference::Bytes;
using reference::Number;
using reference::RsaKey;

namespace {

constexpr size_t kRoundsAt = 2;
constexpr size_t kCandidateAt = 20;
constexpr size_t kSeedAt = 32;
constexpr int kRounds = 6;

int prime_bits_of(pudica_shape shape) {
  return static_cast<int>(8 * pudica_record_layout_of(shape).field_size);
}

Number fixed_bits(int bits) { return Number::power_of_two(bits - 2) * 3 + 3; }

Bytes draw(const Bytes& master_key, const Bytes& context, size_t size) {
  return reference::counter_mode(reference::derive(master_key, "factors", context), Bytes(size, 0));
}

Number candidate_at(const Bytes& master_key, const Bytes& seed, uint64_t place, uint64_t sequence,
                    int bits) {
  const Bytes drawn =
      draw(master_key, seed + Number(place).little_endian(8) + Number(sequence).little_endian(8),
           bits / 8);
  return Number::from_little_endian(drawn) / 16 * 4 + fixed_bits(bits);
}

uint32_t candidate_in(const Bytes& ticket) {
  uint32_t place = 0;
  std::memcpy(&place, &ticket.at(kCandidateAt), sizeof(place));
  return place;
}

// The first prime from `start` on, in steps of `stride`, that the engine could draw and would keep.
Number suitable_prime(Number start, const Number& stride = 4) {
  for (;; start = start + stride) {
    if (stride == 4) start = RsaKey::prime_from(start + 1 - (start % 2), true);
    if (start % 4 == 3 && RsaKey::is_likely_prime(start)) return start;
    if (stride == 4) start = start - 2;
  }
}

}  // namespace

class RsaSearch : public EachEngine {
 protected:
  Outcome job(const Bytes& input) { return rig->run(PUDICA_GENERATE, "", input); }
  Bytes first_ticket(pudica_shape shape) { return job(Bytes(1, static_cast<char>(shape))).output; }

  Bytes finish(Bytes output) {
    while (output.size() == PUDICA_TICKET_SIZE) output = job(output).output;
    return output;
  }

  void expect_makes_the_key_that_its_seed_gives(pudica_shape shape) {
    const int bits = prime_bits_of(shape);
    const Bytes ticket = first_ticket(shape);
    const Bytes record = finish(ticket);

    std::vector<Number> primes;
    for (uint64_t place = 0, sequence = 0; primes.size() < 2; place++) {
      const Number candidate =
          candidate_at(rig->master.key, ticket.substr(kSeedAt, 32), place, sequence, bits);
      if (!RsaKey::is_likely_prime(candidate) || candidate % 65537 == 1) continue;
      primes.push_back(candidate);
      sequence = place + 1;
    }
    const RsaKey key{primes[0], primes[1], 65537};
    EXPECT_EQ(rig->master.open(record), key.plain());
    EXPECT_EQ(BN_num_bits(key.n().get()), 2 * bits);
    EXPECT_TRUE(Number::power_of_two(bits) < key.d());
    EXPECT_TRUE(key.passes_openssl_check());
    const Number message = reference::random_below(rig->random, key.n());
    EXPECT_EQ(rig->run(PUDICA_RSA, record, message.big_endian(bits / 4)),
              gives(key.sign(message).big_endian(bits / 4)));
  }

  // From now on the search draws these candidates, in turn. A draw is keystream XORed with zeros in
  // the core, and a test that knows the master key can put other bytes in their place.
  void plant(const std::vector<Number>& candidates) {
    rig->before_step = [this, candidates] {
      pudica_core& core = *rig->core();
      const size_t size = core.geometry.field_size;
      for (const size_t index : {SEALING_KEY, SEALING_CARRIED}) {
        sealing& drawing = core.sealings[index];
        const Bytes input(reinterpret_cast<const char*>(drawing.kdf_input), drawing.kdf_size);
        if (input.find("factors") == Bytes::npos) continue;
        const Bytes context = input.substr(12, 48);
        const Number& wanted = candidates.at(static_cast<uint8_t>(context[32]) % candidates.size());
        const Bytes bytes =
            ((wanted - fixed_bits(8 * static_cast<int>(size))) * 4).little_endian(size);
        const Bytes pad = draw(rig->master.key, context, size);
        for (size_t i = 0; i < size; i++) core.key[(index * size) + i] = bytes[i] ^ pad[i];
        drawing.private_part = CORE_OFFSET(key) + (index * size);
      }
      return true;
    };
  }

  // The key that a search makes of two good primes, after these other candidates.
  void expect_passes_over(std::vector<Number> unsuitable) {
    unsuitable.insert(unsuitable.end(), {good().p, good().q});
    plant(unsuitable);
    EXPECT_EQ(rig->master.open(finish(first_ticket(PUDICA_SHAPE_RSA_2048))), good().plain());
  }

  static const RsaKey& good() {
    static const RsaKey key{suitable_prime(fixed_bits(1024)),
                            suitable_prime(fixed_bits(1024) + Number::power_of_two(1021)), 65537};
    return key;
  }

  void SetUp() override {
    EachEngine::SetUp();
    settings.step_us = 300;
    if (!IsSkipped()) restart();
  }
};
FOR_EACH_ENGINE(RsaSearch);

TEST_P(RsaSearch, MakesTheKeyThatItsSeedGives) {
  expect_makes_the_key_that_its_seed_gives(PUDICA_SHAPE_RSA_2048);
}

TEST_P(RsaSearch, MakesTheLongerKeysThatTheirSeedsGive) {
  if (GetParam() == "PortableWithoutAdx") GTEST_SKIP() << "it runs the same programs as with ADX";
  expect_makes_the_key_that_its_seed_gives(PUDICA_SHAPE_RSA_3072);
  expect_makes_the_key_that_its_seed_gives(PUDICA_SHAPE_RSA_4096);
}

TEST_P(RsaSearch, TakesTheLeastAndTheGreatestPrimesInEitherOrder) {
  for (const pudica_shape shape : {PUDICA_SHAPE_RSA_2048, PUDICA_SHAPE_RSA_3072}) {
    const int bits = prime_bits_of(shape);
    const Number least = suitable_prime(fixed_bits(bits));
    const Number greatest = suitable_prime(Number::power_of_two(bits) - 100001);
    for (const RsaKey& key : {RsaKey{least, greatest, 65537}, RsaKey{greatest, least, 65537}}) {
      plant({key.p, key.q});
      EXPECT_EQ(rig->master.open(finish(first_ticket(shape))), key.plain());
    }
  }
}

TEST_P(RsaSearch, GivesAPrimeSixRoundsWithSixBases) {
  plant({good().p});
  std::set<Bytes> bases;
  const auto planting = rig->before_step;
  rig->before_step = [&] {
    const sealing& drawing = rig->core()->sealings[SEALING_RANDOM];
    const Bytes input(reinterpret_cast<const char*>(drawing.kdf_input), drawing.kdf_size);
    if (input.find("factors") != Bytes::npos) bases.insert(input);
    return planting();
  };
  Bytes ticket = first_ticket(PUDICA_SHAPE_RSA_2048);
  for (int round = 0; round < kRounds; round++) {
    EXPECT_EQ(ticket[kRoundsAt], round);
    EXPECT_EQ(candidate_in(ticket), 0);
    ticket = job(ticket).output;
  }
  EXPECT_EQ(candidate_in(ticket), 1);
  EXPECT_EQ(bases.size(), kRounds);
}

TEST_P(RsaSearch, PassesOverAPrimeForWhichTheExponentHasNoInverse) {
  const Number stride = 4 * 65537;
  const Number start = (fixed_bits(1024) / stride + 1) * stride + (2 * 65537) + 1;
  expect_passes_over({suitable_prime(start, stride)});
}

// Its three factors pass no sieve, and Fermat's test to any base takes it for a prime.
TEST_P(RsaSearch, PassesOverACarmichaelNumber) {
  const Number k = Number::from_hex(
      "fa2e06bcf4c3d6bc8d38217657477cbe11063f4586a5a47613a5551891f8c4c2ed40861c7cc6beb0caeca");
  const Number number = (k + 1) * (k * 3 + 1) * (k * 5 + 1);
  ASSERT_TRUE(RsaKey::is_likely_prime(number));
  expect_passes_over({number});
}

TEST_P(RsaSearch, StartsAgainIfThePrimesAreCloseOrEqual) {
  const Number p = good().q;
  const Number near = Number::power_of_two(1024 - 100);
  expect_passes_over({p, p});
  expect_passes_over({p, suitable_prime(p + near)});
  expect_passes_over({suitable_prime(p + near), p});

  const RsaKey apart{p, suitable_prime(p + (near * 4)), 65537};
  plant({apart.p, apart.q});
  EXPECT_EQ(rig->master.open(finish(first_ticket(PUDICA_SHAPE_RSA_2048))), apart.plain());
}

// p - 1 and q - 1 share so large a factor that their least common multiple leaves d no room.
TEST_P(RsaSearch, StartsAgainIfThePrivateExponentWouldBeShort) {
  for (const auto& [shared, of_p, of_q] : std::vector<std::tuple<const char*, int, int>>{
           {"1b71611e44225e0c21663270e0ee10515ae66547010a8e61cf3401d2e35f6e0279a8e651136fbf851afccd"
            "aaf1f57f9633ed895ba96247a74463a2415a5b43f05e241b5d26f4d4579eef9f6aa677a46b3dee2672e2dc"
            "ee632788554e22eb42acd380c31da529ea4d6698d5b03d0450ab4f4f6647a7478200ddc8f81af8514996",
            7, 9},
           {"1b6fc525637e951852052302c0f593fc8d43c4e892106843f12e84b105ed1bba2dd724a497f39cba213dad"
            "ca6a62b06405b6ddcbccd8f96a44402164b4c53246ba673a2f6826d79327e67e86bd891d73eb0a9071bd7a"
            "a1263896d4867af5d4905e6804559689bbfc153de792bc0c943612e87ab539d9a8019ece6a92800fa6da",
            7, 9},
           {"1b6f7674fe978c0ccda535f0c2863c45cdd289ee755becdd261e37cdee7ebd2d12fb5776d348f0fb3bd41e"
            "7a3506de57ff7f31e07baf8fc9252f1518535ee8315bf74bb4f64c0e18c3f6e4caff9a2cdf2a9e04aa6a54"
            "152111a0e3956bada73d096e6a3c5dc54eded36fcd15724f6f92110fdad3fae28a48f7e8ecd916d856fa",
            7, 9}}) {
    const RsaKey key{Number::from_hex(shared) * of_p + 1, Number::from_hex(shared) * of_q + 1,
                     65537};
    ASSERT_TRUE(key.d() < Number::power_of_two(1024));
    expect_passes_over({key.p, key.q});
    expect_passes_over({key.q, key.p});
  }
}

TEST_P(RsaSearch, ARepeatedJobGivesTheSameTicket) {
  Bytes ticket = first_ticket(PUDICA_SHAPE_RSA_2048);
  EXPECT_NE(ticket.substr(kSeedAt), first_ticket(PUDICA_SHAPE_RSA_2048).substr(kSeedAt));
  for (int i = 0; i < 5; i++) {
    const Outcome next = job(ticket);
    EXPECT_EQ(job(ticket), next);
    EXPECT_NE(next.output, ticket);
    ticket = next.output;
  }
}

// If q were passed over, a repeat of the search would give a second key with the same p.
TEST_P(RsaSearch, AFaultInAnyStepOfTheTestsOfQChangesNothing) {
  settings.step_us = 50;
  restart();
  plant({good().p, good().q});
  Bytes ticket = first_ticket(PUDICA_SHAPE_RSA_2048);
  while (candidate_in(ticket) == 0) ticket = job(ticket).output;
  const auto planting = rig->before_step;
  const uint64_t before = rig->counters().steps;
  const Bytes sound = job(ticket).output;
  const uint64_t steps = rig->counters().steps - before;
  int noticed = 0;
  for (uint64_t faulty = 0; faulty < steps; faulty++) {
    rig->before_step = [&, step = uint64_t{0}]() mutable {
      if (step++ == faulty) rig->core()->checkpoint[1] ^= 1;
      return planting();
    };
    const Bytes next = job(ticket).output;
    noticed += static_cast<int>(next != sound);
    rig->before_step = planting;
    EXPECT_EQ(rig->master.open(finish(next)), good().plain()) << faulty;
  }
  EXPECT_GT(noticed, 0);
}

TEST_P(RsaSearch, RefusesATicketWithAnyByteChanged) {
  const Bytes ticket = job(first_ticket(PUDICA_SHAPE_RSA_2048)).output;
  for (size_t at = 0; at < ticket.size(); at++) {
    Bytes changed = ticket;
    changed[at] ^= 2;
    EXPECT_EQ(job(changed), fails(at / 4 == 4 ? PUDICA_WRONG_EPOCH : PUDICA_BAD_REQUEST)) << at;
  }
  for (const Bytes& wrong : {ticket.substr(0, 64), ticket + '\0'})
    EXPECT_EQ(job(wrong), fails(PUDICA_BAD_REQUEST));
}
