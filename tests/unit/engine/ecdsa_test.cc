#include <fstream>
#include <set>

#include "engine/machine/testing.h"
#include "fixture.h"

using reference::Bytes;
using reference::Curve;
using reference::Number;

namespace {

Outcome sign_with_nonce(Rig& rig, const Curve& curve, const Number& d, const Number& nonce,
                        const Bytes& digest) {
  const Bytes given = nonce.big_endian(curve.size());
  pudica_test_hooks.nonce = reinterpret_cast<const uint8_t*>(given.data());
  Outcome outcome = rig.run(PUDICA_ECDSA, rig.seal(curve.plain(d)), digest);
  pudica_test_hooks.nonce = nullptr;
  return outcome;
}

}  // namespace

class Ecdsa : public EachEngine {};
FOR_EACH_ENGINE(Ecdsa);

TEST_P(Ecdsa, OpenSslVerifiesSignaturesOfRandomKeys) {
  for (const Curve& curve : kCurves)
    for (int i = 0; i < 30; i++) expect_signs(curve);
}

TEST_P(Ecdsa, MatchesThePublishedVectors) {
  std::ifstream file("../shared/vectors/ecdsa-sign.txt");
  if (!file) GTEST_SKIP() << "../shared/vectors/ecdsa-sign.txt is absent";
  std::map<std::string, std::string> vector;
  int checked = 0;
  for (std::string line; std::getline(file, line);) {
    const size_t equals = line.find(" = ");
    if (equals == std::string::npos) continue;
    vector[line.substr(0, equals)] = line.substr(equals + 3);
    if (!line.starts_with("S ") || (vector["Curve"] != "P-256" && vector["Curve"] != "P-384"))
      continue;
    const Curve& curve = kCurves.at(vector["Curve"] == "P-256" ? 0 : 1);
    const auto number = [&](const char* name) { return Number::from_hex(vector[name]); };
    vector["Digest"] = vector["Digest"].substr(0, 2 * curve.size());
    EXPECT_EQ(sign_with_nonce(*rig, curve, number("Private"), number("K"),
                              number("Digest").big_endian(curve.size())),
              gives(number("R").big_endian(curve.size()) + number("S").big_endian(curve.size())));
    checked++;
  }
  EXPECT_GT(checked, 100);
}

TEST_P(Ecdsa, AgreesOnEdgeKeysNoncesAndDigests) {
  for (const Curve& curve : kCurves) {
    const Number n = curve.order();
    const Number top = Number::power_of_two(8 * static_cast<int>(curve.size()));
    const std::array scalars{Number(1), Number(16), Number::power_of_two(208) - 1, top - n, n - 1};
    for (const Number& nonce : scalars) {
      for (const Number& digest : {Number(0), Number(1), n - 1, n, top - 1}) {
        const Number& d = scalars.at(rig->random() % scalars.size());
        const Bytes input = digest.big_endian(curve.size());
        EXPECT_EQ(sign_with_nonce(*rig, curve, d, nonce, input),
                  gives(curve.sign(d, nonce, input)));
      }
    }
  }
}

TEST_P(Ecdsa, PadsAShortROrSAndNeverReleasesAZero) {
  for (const Curve& curve : kCurves) {
    const Number d = 12345;
    const Number nonce = curve.shape == PUDICA_SHAPE_P256 ? 379 : 197;
    const Number r = curve.times_generator(nonce).first;
    ASSERT_LT(r.size(), curve.size());
    const auto digest_for = [&](const Number& s) {
      return ((s * nonce - r * d) % curve.order()).big_endian(curve.size());
    };
    EXPECT_EQ(sign_with_nonce(*rig, curve, d, nonce, digest_for(1)),
              gives(r.big_endian(curve.size()) + Number(1).big_endian(curve.size())));
    EXPECT_EQ(sign_with_nonce(*rig, curve, d, nonce, digest_for(0)), fails(PUDICA_FAULT));
    EXPECT_EQ(sign_with_nonce(*rig, curve, d, 0, digest_for(1)), fails(PUDICA_FAULT));
  }
}

TEST_P(Ecdsa, ARepeatingGeneratorDoesNotRepeatANonce) {
  const Curve& curve = kCurves[0];
  std::set<Bytes> r_values;
  for (const Bytes& record : {rig->seal(curve.plain(5)), rig->seal(curve.plain(6))}) {
    for (const Bytes& digest : {Bytes(32, 1), Bytes(32, 2)}) {
      rig->random.seed(9);
      const Outcome first = rig->run(PUDICA_ECDSA, record, digest);
      r_values.insert(first.output.substr(0, 32));
      r_values.insert(rig->run(PUDICA_ECDSA, record, digest).output.substr(0, 32));
      rig->random.seed(9);
      EXPECT_EQ(rig->run(PUDICA_ECDSA, record, digest), first);
    }
  }
  EXPECT_EQ(r_values.size(), 8);
}

TEST_P(Ecdsa, GeneratesDistinctKeysWhoseHalvesMatch) {
  std::set<Bytes> scalars;
  for (const Curve& curve : kCurves) {
    for (int i = 0; i < 10; i++) {
      const Outcome made = rig->run(PUDICA_GENERATE, "", Bytes(1, static_cast<char>(curve.shape)));
      const reference::Key key = rig->master.open(made.output);
      EXPECT_EQ(key, curve.plain(Number::from_little_endian(key.private_part) % curve.order()));
      scalars.insert(key.private_part);
    }
  }
  EXPECT_EQ(scalars.size(), 20);
}

TEST_P(Ecdsa, RefusesWrongSizesAndKinds) {
  const Bytes record = rig->seal(kCurves[0].plain(5));
  EXPECT_EQ(rig->run(PUDICA_ECDSA, record, Bytes(48, 1)), fails(PUDICA_BAD_REQUEST));
  EXPECT_EQ(rig->run(PUDICA_RSA, record, Bytes(32, 1)), fails(PUDICA_BAD_KEY));
  EXPECT_EQ(rig->run(PUDICA_ECDSA, rig->seal(rsa_key(2048).plain()), Bytes(128, 1)),
            fails(PUDICA_BAD_KEY));
  EXPECT_EQ(rig->run(PUDICA_GENERATE, "", Bytes(2, PUDICA_SHAPE_P256)), fails(PUDICA_BAD_REQUEST));
}
