#include <fstream>
#include <set>

#include "fixture.h"

using reference::Bytes;
using reference::Curve;
using reference::Number;

class Curves : public EachEngine {};
FOR_EACH_ENGINE(Curves);

TEST_P(Curves, OpenSslVerifiesSignaturesOfRandomKeys) {
  for (const Curve& curve : kCurves)
    for (int i = 0; i < 15; i++) expect_signs(curve);
}

TEST_P(Curves, MatchesThePublishedVectors) {
  std::ifstream file("../shared/vectors/ecdsa-sign.txt");
  if (!file) GTEST_SKIP() << "../shared/vectors/ecdsa-sign.txt is absent";
  const std::map<std::string, Curve> named{
      {"P-256", kCurves[0]}, {"P-384", kCurves[1]}, {"P-521", kCurves[2]}};
  std::map<std::string, std::string> vector;
  int checked = 0;
  for (std::string line; std::getline(file, line);) {
    const size_t equals = line.find(" = ");
    if (equals == std::string::npos) continue;
    vector[line.substr(0, equals)] = line.substr(equals + 3);
    if (!line.starts_with("S ") || !named.contains(vector["Curve"])) continue;
    const Curve& curve = named.at(vector["Curve"]);
    const auto number = [&](const char* name) { return Number::from_hex(vector[name]); };
    const int spare_bits =
        (4 * static_cast<int>(vector["Digest"].size())) - BN_num_bits(curve.order().get());
    const Number digest = number("Digest") / Number::power_of_two(std::max(spare_bits, 0));
    EXPECT_EQ(
        sign_with_nonce(curve, number("Private"), number("K"), digest.big_endian(curve.size())),
        gives(number("R").big_endian(curve.size()) + number("S").big_endian(curve.size())));
    checked++;
  }
  EXPECT_GT(checked, 100);
}

TEST_P(Curves, AgreesOnEdgeKeysNoncesAndDigests) {
  for (const Curve& curve : kCurves) {
    const Number n = curve.order();
    const Number top = Number::power_of_two(8 * static_cast<int>(curve.size()));
    const std::array scalars{Number(1), Number(16), Number::power_of_two(208) - 1,
                             top % n,   n - 2,      n - 1};
    for (const Number& nonce : scalars) {
      for (const Number& digest : {Number(0), Number(1), n - 1, n, top - 1}) {
        const Number& d = scalars.at(rig->random() % scalars.size());
        const Bytes heading(curve.operation() == PUDICA_EDDSA ? 2 : 0, 0);
        const Bytes input = heading + digest.big_endian(curve.size());
        EXPECT_EQ(sign_with_nonce(curve, d, nonce, input), gives(curve.sign(d, nonce, input)));
      }
    }
  }
}

TEST_P(Curves, PadsAShortROrSAndNeverReleasesAZero) {
  for (const Curve& curve : reference::kEcdsaCurves) {
    const Number d = 12345;
    Number nonce = 2;
    while (curve.times_generator(nonce).first.size() == curve.size()) nonce = nonce + 1;
    const Number r = curve.times_generator(nonce).first;
    const auto digest_for = [&](const Number& s) {
      return ((s * nonce - r * d) % curve.order()).big_endian(curve.size());
    };
    EXPECT_EQ(sign_with_nonce(curve, d, nonce, digest_for(1)),
              gives(r.big_endian(curve.size()) + Number(1).big_endian(curve.size())));
    EXPECT_EQ(sign_with_nonce(curve, d, nonce, digest_for(0)), fails(PUDICA_FAULT));
    EXPECT_EQ(sign_with_nonce(curve, d, 0, digest_for(1)), fails(PUDICA_FAULT));
  }
}

TEST_P(Curves, OnlySecp256k1GivesTheLowerOfSAndItsNegative) {
  for (const Curve& curve : reference::kEcdsaCurves) {
    const Number n = curve.order();
    const Number r = curve.times_generator(7).first % n;
    for (const Number& s : {n / 2, n / 2 + 1, n - 1}) {
      const bool flips = curve.shape == PUDICA_SHAPE_SECP256K1 && n / 2 < s;
      EXPECT_EQ(sign_with_nonce(curve, 5, 7, ((s * 7 - r * 5) % n).big_endian(curve.size())),
                gives(r.big_endian(curve.size()) + (flips ? n - s : s).big_endian(curve.size())));
    }
  }
}

TEST_P(Curves, ARepeatingGeneratorDoesNotRepeatANonce) {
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

TEST_P(Curves, GeneratesDistinctKeysWhoseHalvesMatch) {
  std::set<Bytes> scalars;
  for (const Curve& curve : kCurves) {
    for (int i = 0; i < 10; i++) {
      const Outcome made = rig->run(PUDICA_GENERATE, "", Bytes(1, static_cast<char>(curve.shape)));
      const reference::Key key = rig->master.open(made.output);
      EXPECT_EQ(key, curve.plain(Number::from_little_endian(key.private_part) % curve.order()));
      scalars.insert(key.private_part);
    }
  }
  EXPECT_EQ(scalars.size(), 10 * kCurves.size());
}

TEST_P(Curves, RefusesWrongSizesAndKinds) {
  const Bytes record = rig->seal(kCurves[0].plain(5));
  EXPECT_EQ(rig->run(PUDICA_ECDSA, record, Bytes(48, 1)), fails(PUDICA_BAD_REQUEST));
  EXPECT_EQ(rig->run(PUDICA_EDDSA, record, Bytes(32, 0)), fails(PUDICA_BAD_KEY));
  EXPECT_EQ(rig->run(PUDICA_ECDSA, rig->seal(reference::kEd25519.plain(5)), Bytes(32, 1)),
            fails(PUDICA_BAD_KEY));
  EXPECT_EQ(rig->run(PUDICA_RSA, record, Bytes(32, 1)), fails(PUDICA_BAD_KEY));
  EXPECT_EQ(rig->run(PUDICA_ECDSA, rig->seal(rsa_key(2048).plain()), Bytes(128, 1)),
            fails(PUDICA_BAD_KEY));
  EXPECT_EQ(rig->run(PUDICA_GENERATE, "", Bytes(2, PUDICA_SHAPE_P256)), fails(PUDICA_BAD_REQUEST));
}
