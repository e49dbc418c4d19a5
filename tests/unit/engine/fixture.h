// Runs a test once for each way in which the engine can compute.
#pragma once

#include <gtest/gtest.h>

#include <map>
#include <optional>

#include "engine/machine/core.h"
#include "engine/machine/testing.h"
#include "rig.h"

inline void PrintTo(const Outcome& outcome, std::ostream* out) {
  *out << "status " << outcome.status << ", " << testing::PrintToString(outcome.output);
}

inline Outcome gives(reference::Bytes output) { return {PUDICA_OK, std::move(output)}; }
inline Outcome fails(pudica_status status) { return {status, ""}; }

// The same key for every test that asks for this size.
inline const reference::RsaKey& rsa_key(int bits) {
  static std::map<int, reference::RsaKey> keys;
  reference::Random random(bits);
  if (!keys.contains(bits)) keys[bits] = reference::RsaKey::generate(random, bits / 2, bits / 2);
  return keys[bits];
}

inline reference::Key import_key() {
  reference::Key key = rsa_key(3072).plain();
  key.purpose = PUDICA_PURPOSE_IMPORT_KEY;
  return key;
}

using reference::kCurves;

// A job runs the program that an equal job left in the core, so a test can change it there.
inline void rewrite(program& cached, instruction& place, const instruction& with) {
  uint8_t change = 0;
  for (size_t i = 0; i < sizeof(with); i++)
    change ^= reinterpret_cast<uint8_t*>(&place)[i] ^ reinterpret_cast<const uint8_t*>(&with)[i];
  place = with;
  for (size_t i = &place - cached.instructions; i < cached.length; i++)
    cached.parities[i + 1] ^= change;
}

// From one slot of the checkpoint to the next, in bytes.
inline size_t slot_stride(const pudica_core& core) {
  if (core.settings.engine == PUDICA_ENGINE_AVX512) return VECTOR_SLOT_SIZE;
  return core.settings.engine == PUDICA_ENGINE_AVX2 ? PUDICA_FIELD_MAX : core.geometry.field_size;
}

struct Variant {
  pudica_engine engine;
  uint32_t without = 0;  // A feature that the engine would use.
};

inline const std::map<std::string, Variant> kEngineVariants{
    {"Portable", {PUDICA_ENGINE_PORTABLE}},
    {"PortableWithoutAdx", {PUDICA_ENGINE_PORTABLE, PUDICA_CPU_ADX}},
    {"Avx512", {PUDICA_ENGINE_AVX512}},
    {"Avx2", {PUDICA_ENGINE_AVX2}},
    {"Avx2WithoutVaes", {PUDICA_ENGINE_AVX2, PUDICA_CPU_VAES}}};

class EachEngine : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    const Variant variant = kEngineVariants.at(GetParam());
    if (!pudica_engine_runs(variant.engine, pudica_cpu_features()))
      GTEST_SKIP() << "this CPU cannot run the " << pudica_engine_name(variant.engine) << " engine";
    settings = settings_for(variant.engine);
    settings.features &= ~variant.without;
    restart();
  }

  void restart() { rig = std::make_unique<Rig>(settings); }

  void expect_signs(const reference::RsaKey& key, const reference::Number& message) {
    const size_t size = key.n().size();
    EXPECT_EQ(rig->run(PUDICA_RSA, rig->seal(key.plain()), message.big_endian(size)),
              gives(key.sign(message).big_endian(size)));
  }

  void expect_signs(const reference::RsaKey& key) {
    expect_signs(key, reference::random_below(rig->random, key.n()));
  }

  void expect_signs(const reference::Curve& curve) {
    const auto key = curve.plain(reference::random_below(rig->random, curve.order()));
    const auto input = curve.random_input(rig->random);
    EXPECT_TRUE(
        curve.verifies(key, input, rig->run(curve.operation(), rig->seal(key), input).output))
        << curve.shape;
  }

  Outcome sign_with_nonce(const reference::Curve& curve, const reference::Number& d,
                          const reference::Number& nonce, const reference::Bytes& input) {
    const reference::Bytes given = nonce.big_endian(curve.size());
    pudica_test_hooks.nonce = reinterpret_cast<const uint8_t*>(given.data());
    Outcome outcome = rig->run(curve.operation(), rig->seal(curve.plain(d)), input);
    pudica_test_hooks.nonce = nullptr;
    return outcome;
  }

  pudica_settings settings{};
  std::unique_ptr<Rig> rig;
};

#define FOR_EACH_ENGINE(suite)                                                                \
  INSTANTIATE_TEST_SUITE_P(                                                                   \
      , suite,                                                                                \
      testing::Values("Portable", "PortableWithoutAdx", "Avx512", "Avx2", "Avx2WithoutVaes"), \
      [](const auto& variant) { return variant.param; })
