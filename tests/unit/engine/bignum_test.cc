// The portable engine's arithmetic modulo short primes, on values that signing rarely meets.
#include <cstring>

#include "fixture.h"

extern "C" {
#include "engine/portable/bignum.h"
}

using reference::Bytes;
using reference::Number;

namespace {

using Limbs = std::array<uint64_t, SHORT_FIELD_MAX / 8>;
using Operation = void (*)(uint64_t*, const uint64_t*, const uint64_t*, const modulus*);

struct Prime {
  const char* name;
  uint32_t limbs;
  Number (*value)();
};

void PrintTo(const Prime& prime, std::ostream* out) { *out << prime.name; }

Number two_to(int exponent) { return Number::power_of_two(exponent); }

constexpr std::array<Prime, 9> kPrimes{{
    {"P-256's p", 4, [] { return two_to(256) - two_to(224) + two_to(192) + two_to(96) - 1; }},
    {"P-256's n", 4, [] { return kCurves[0].order(); }},
    {"P-384's p", 6, [] { return two_to(384) - two_to(128) - two_to(96) + two_to(32) - 1; }},
    {"P-384's n", 6, [] { return kCurves[1].order(); }},
    {"Ed25519's p", 4, [] { return two_to(255) - 19; }},
    {"one that ends as P-256's p does", 4, [] { return two_to(256) - (two_to(64) * 184) - 1; }},
    {"Ed25519's order", 4, [] { return reference::kEd25519.order(); }},
    {"P-521's p", 10, [] { return two_to(521) - 1; }},
    {"P-521's n", 10, [] { return kCurves[2].order(); }},
}};

class Bignum : public testing::TestWithParam<std::tuple<Prime, bool>> {
 protected:
  void SetUp() override {
    const auto [parameter, adx] = GetParam();
    if (adx && (pudica_cpu_features() & PUDICA_CPU_ADX) == 0) GTEST_SKIP() << "this CPU lacks ADX";
    field = {.product = scratch.data(), .limbs = parameter.limbs, .adx = adx};
    prime = parameter.value();
    std::memcpy(prime_limbs.data(), prime.little_endian(size()).data(), size());
    pudica_bignum_set_modulus(&field, prime_limbs.data());
    radix = two_to(64 * static_cast<int>(parameter.limbs));
  }

  Number number_of(const uint64_t* limbs) const {
    return Number::from_little_endian({reinterpret_cast<const char*>(limbs), size()});
  }

  Number apply(Operation operation, const Number& a, const Number& b) const {
    Limbs first{};
    Limbs second{};
    std::memcpy(first.data(), a.little_endian(size()).data(), size());
    std::memcpy(second.data(), b.little_endian(size()).data(), size());
    operation(first.data(), first.data(), second.data(), &field);
    return number_of(first.data());
  }

  // Limbs of zeros and of ones make the longest carries.
  Number awkward_number() {
    Limbs limbs{};
    for (uint64_t& limb : limbs) {
      limb = std::array<uint64_t, 6>{0, 1, ~0ULL, ~0ULL << 32, ~0U, random()}.at(random() % 6);
    }
    const Number number = number_of(limbs.data());
    return random() % 4 == 0 ? (prime - number) % radix : number;
  }

  [[nodiscard]] size_t size() const { return size_t{8} * field.limbs; }

  reference::Random random{1};
  std::array<uint64_t, INVERSION_LIMBS> scratch{};
  Limbs prime_limbs{};
  modulus field{};
  Number prime;
  Number radix;
};

INSTANTIATE_TEST_SUITE_P(, Bignum, testing::Combine(testing::ValuesIn(kPrimes), testing::Bool()));

TEST_P(Bignum, MultipliesAndSubtractsAsOpenSslDoes) {
  const Number radix_inverse = radix.inverse(prime);
  for (int i = 0; i < 5000; i++) {
    const Number any = awkward_number();
    const Number a = any % prime;
    const Number b = awkward_number() % prime;
    ASSERT_TRUE(apply(pudica_bignum_multiply, any, b) == any * b * radix_inverse % prime) << i;
    ASSERT_TRUE(apply(pudica_bignum_subtract, a, b) == (a - b) % prime) << i;
  }
}

TEST_P(Bignum, InvertsAsOpenSslDoes) {
  const Number r_squared = radix * radix % prime;
  std::vector<Number> values{0};
  for (int bit = 0; bit < BN_num_bits(prime.get()); bit++) {
    const Number power = Number::power_of_two(bit);
    values.insert(values.end(), {power, power - 1, prime - power, awkward_number() % prime,
                                 reference::random_below(random, prime)});
  }
  for (size_t i = 0; i < values.size(); i++) {
    ASSERT_TRUE(apply(pudica_bignum_invert, values[i], r_squared) ==
                r_squared * values[i].inverse(prime) % prime)
        << i;
  }
}

}  // namespace
