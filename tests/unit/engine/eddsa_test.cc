// What EdDSA has beyond the other curves: a whole message, and a challenge hashed between two acts.
#include <openssl/evp.h>

#include <set>

#include "engine/machine/core.h"
#include "fixture.h"

using reference::Bytes;
using reference::kEd25519;
using reference::Number;

namespace {

Bytes pure(const Bytes& message) { return Bytes(2, 0) + message; }

Bytes signed_by_openssl(const Bytes& seed, const Bytes& message) {
  const auto bytes = [](const Bytes& text) {
    return reinterpret_cast<const uint8_t*>(text.data());
  };
  const std::shared_ptr<EVP_PKEY> key(
      EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, nullptr, bytes(seed), seed.size()),
      EVP_PKEY_free);
  const std::shared_ptr<EVP_MD_CTX> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  Bytes signature(64, 0);
  size_t size = signature.size();
  EVP_DigestSignInit(context.get(), nullptr, nullptr, nullptr, key.get());
  EVP_DigestSign(context.get(), reinterpret_cast<uint8_t*>(signature.data()), &size, bytes(message),
                 message.size());
  return signature;
}

}  // namespace

class Eddsa : public EachEngine {};
FOR_EACH_ENGINE(Eddsa);

TEST_P(Eddsa, GivesOpenSslsSignatureWhenGivenItsNonce) {
  for (const size_t size : {0, 1, 47, 48, 64, 111, 112, 1023, 5000}) {
    const Bytes seed = reference::random_bytes(rig->random, 32);
    const Bytes message = reference::random_bytes(rig->random, size);
    Bytes expanded = reference::sha512(seed);
    expanded[0] &= ~7;
    expanded[31] = static_cast<char>((expanded[31] & 0x3f) | 0x40);
    const Number nonce =
        Number::from_little_endian(reference::sha512(expanded.substr(32) + message));
    EXPECT_EQ(sign_with_nonce(kEd25519, Number::from_little_endian(expanded.substr(0, 32)),
                              nonce % kEd25519.order(), pure(message)),
              gives(signed_by_openssl(seed, message)));
  }
}

TEST_P(Eddsa, KeepsTheThreeSchemesAndTheirContextsApart) {
  const Bytes message(64, 'm');
  std::set<Bytes> signatures;
  for (const char prehashed : {0, 1}) {
    for (const size_t context_size : {0, 1, 255}) {
      const Bytes input =
          Bytes{prehashed, static_cast<char>(context_size)} + Bytes(context_size, 'c') + message;
      const Outcome outcome = sign_with_nonce(kEd25519, 5, 7, input);
      EXPECT_EQ(outcome, gives(kEd25519.sign(5, 7, input)));
      signatures.insert(outcome.output);
    }
  }
  EXPECT_EQ(signatures.size(), 6);
}

TEST_P(Eddsa, TakesTheLongestMessageAndRefusesAMalformedInput) {
  const reference::Key key = kEd25519.plain(5);
  const Bytes record = rig->seal(key);
  const Bytes longest(PUDICA_MESSAGE_MAX, 0);
  EXPECT_TRUE(kEd25519.verifies(key, longest, rig->run(PUDICA_EDDSA, record, longest).output));
  for (const Bytes& input : {longest + '\0', Bytes(), Bytes(1, 0), Bytes{2, 0}, Bytes{0, 2, 'c'},
                             Bytes{1, 0} + Bytes(63, 0), Bytes{1, 0} + Bytes(65, 0)})
    EXPECT_EQ(rig->run(PUDICA_EDDSA, record, input), fails(PUDICA_BAD_REQUEST)) << input.size();
}

TEST_P(Eddsa, ARepeatingGeneratorGivesEachKeySchemeAndMessageItsOwnNonce) {
  const Bytes message(5000, 'm');
  std::set<Bytes> commitments;
  for (const Bytes& record : {rig->seal(kEd25519.plain(5)), rig->seal(kEd25519.plain(6))}) {
    for (const Bytes& input : {pure(message), pure(message + 'm'), Bytes{0, 1} + message}) {
      rig->random.seed(9);
      commitments.insert(rig->run(PUDICA_EDDSA, record, input).output.substr(0, 32));
    }
  }
  EXPECT_EQ(commitments.size(), 6);
}

// Otherwise, with a generator that repeats, one nonce could meet two challenges.
TEST_P(Eddsa, WithholdsSIfTheMessageOrTheReleasedPointChanges) {
  const Bytes record = rig->seal(kEd25519.plain(5));
  std::vector<Job> jobs{{PUDICA_EDDSA, record, pure("message")}};
  Bytes& input = jobs[0].input;
  rig->before_step = [&] {
    input.back() = 'x';
    return true;
  };
  EXPECT_EQ(rig->run(jobs)[0], fails(PUDICA_FAULT));
  EXPECT_EQ(rig->run(jobs)[0].status, PUDICA_OK);

  for (const size_t at : {0, 63}) {
    rig->before_step = [&] {
      pudica_core& core = *rig->core();
      if (core.step.next == &core.program.instructions[core.program.acts[0].end])
        core.output[at] ^= 1;
      return true;
    };
    EXPECT_EQ(rig->run(PUDICA_EDDSA, record, input), fails(PUDICA_FAULT));
  }
}
