// The portable engine's arithmetic modulo the curves' primes, on values that signing rarely meets.
#include <cstring>

#include "fixture.h"

extern "C" {
#include "engine/curves.h"
#include "engine/portable/bignum.h"
}

using reference::Bytes;
using reference::Number;

namespace {

using Limbs = std::array<uint64_t, CURVE_LIMBS_MAX>;
using Operation = void (*)(uint64_t*, const uint64_t*, const uint64_t*, const modulus*);

class Bignum : public testing::TestWithParam<std::tuple<pudica_shape, curve_modulus, bool>> {
 protected:
  void SetUp() override {
    const auto [shape, which, adx] = GetParam();
    if (adx && (pudica_cpu_features() & PUDICA_CPU_ADX) == 0) GTEST_SKIP() << "this CPU lacks ADX";
    const Rig starts_the_engine(settings_for(PUDICA_ENGINE_PORTABLE));
    const auto limbs = static_cast<uint32_t>(reference::Curve{shape}.size() / 8);
    field = {.product = scratch.data(), .limbs = limbs, .adx = adx};
    pudica_bignum_set_modulus(&field, pudica_curve_numbers(shape)->moduli[which].value);
    prime = number_of(field.value);
    radix = Number::power_of_two(64 * static_cast<int>(limbs));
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
  modulus field{};
  Number prime;
  Number radix;
};

INSTANTIATE_TEST_SUITE_P(, Bignum,
                         testing::Combine(testing::Values(PUDICA_SHAPE_P256, PUDICA_SHAPE_P384),
                                          testing::Values(MODULO_P, MODULO_N), testing::Bool()));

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
  for (int bit = 0; bit < 8 * static_cast<int>(size()); bit++) {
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
