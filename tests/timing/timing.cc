// Usage: timing portable|registers|daemon|leaky EXPERIMENT SAMPLES
// Prints the largest t between a fixed secret and random ones.
#include <cstdio>

#include "engine/machine/testing.h"
#include "keys/schemes/padding.h"
#include "rig.h"
#include "welch.h"

using reference::Bytes;
using reference::Number;

namespace {

// Both classes do the same work beforehand and leave their input at the same address.
void choose(Bytes& input, bool fixed, const Bytes& fixed_input, const Bytes& random_input) {
  const char mask = static_cast<char>(-static_cast<int>(fixed));
  input.resize(fixed_input.size());
  for (size_t i = 0; i < input.size(); i++)
    input[i] = static_cast<char>((fixed_input[i] & mask) | (random_input[i] & ~mask));
}

// The nonce 1 selects the first entry in every row of the table.
double ecdsa_nonce(Rig& rig, size_t samples) {
  const Bytes record = rig.seal(reference::Curve{PUDICA_SHAPE_P256}.plain(5));
  const Bytes one = Number(1).big_endian(32);
  const Bytes digest(32, 7);
  Bytes nonce = one;
  pudica_test_hooks.nonce = reinterpret_cast<const uint8_t*>(nonce.data());
  const double t = largest_t(
      {[&](bool fixed) { choose(nonce, fixed, one, reference::random_bytes(rig.random, 32)); },
       [&] { rig.run(PUDICA_ECDSA, record, digest); }},
      samples);
  pudica_test_hooks.nonce = nullptr;
  return t;
}

// Exponents of 1 against random ones. Neither suits the key, so both fail the same last check.
double rsa_exponent(Rig& rig, size_t samples) {
  reference::Key key = reference::RsaKey::generate(rig.random, 1024, 1024).plain();
  const Bytes ones = Number(1).little_endian(128) + Number(1).little_endian(128);
  const Bytes message(256, 7);
  Bytes exponents;
  Bytes record;
  const auto prepare = [&](bool fixed) {
    Bytes random = reference::random_bytes(rig.random, ones.size());
    random[127] = random[255] = 1;
    choose(exponents, fixed, ones, random);
    key.private_part.replace(PUDICA_RSA_DP * 128, exponents.size(), exponents);
    record = rig.seal(key);
  };
  return largest_t({prepare, [&] { rig.run(PUDICA_RSA, record, message); }}, samples);
}

// The input 0, which blinding leaves as it is, against random ones.
double rsa_input(Rig& rig, size_t samples) {
  const Bytes record = rig.seal(reference::RsaKey::generate(rig.random, 1024, 1024).plain());
  Bytes message;
  const auto prepare = [&](bool fixed) {
    choose(message, fixed, Bytes(256, 0), '\0' + reference::random_bytes(rig.random, 255));
  };
  return largest_t({prepare, [&] { rig.run(PUDICA_RSA, record, message); }}, samples);
}

// A block that is wrong only after its first byte against random ones: Manger's oracle.
double oaep(bool leaky, size_t samples) {
  reference::Random random(1);
  const pudica::Digest& hash = pudica::Digest::of(pudica::Hash::kSha256);
  const Bytes label = hash("");
  const Bytes leading_zero = '\0' + reference::random_bytes(random, 255);
  Bytes block;
  const auto prepare = [&](bool fixed) {
    choose(block, fixed, leading_zero, reference::random_bytes(random, 256));
  };
  const auto run = [&] {
    if (leaky && block[0] == 0) (void)hash(label);
    (void)pudica::keys::unmask_oaep(block, label, hash);
  };
  return largest_t({prepare, run}, samples);
}

double measure(const std::string& subject, const std::string& experiment, size_t samples) {
  if (experiment == "oaep") return oaep(subject == "leaky", samples);
  Rig rig(settings_for(subject == "registers" ? PUDICA_ENGINE_REGISTERS : PUDICA_ENGINE_PORTABLE));
  if (experiment == "ecdsa-nonce") return ecdsa_nonce(rig, samples);
  return experiment == "rsa-input" ? rsa_input(rig, samples) : rsa_exponent(rig, samples);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  std::printf("%.2f\n", measure(argv[1], argv[2], std::stoul(argv[3])));
}
