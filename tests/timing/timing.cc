// Usage: timing portable|registers|daemon|leaky EXPERIMENT SAMPLES
//        timing judge
// Prints the largest t between a fixed secret and random ones. `judge` takes the samples from
// standard input, as lines of "IS_FIXED TICKS".
#include <x86intrin.h>

#include <cstdio>
#include <functional>
#include <iostream>
#include <map>
#include <random>

#include "engine/machine/testing.h"
#include "keys/schemes/padding.h"
#include "rig.h"
#include "welch.h"

using reference::Bytes;
using reference::Number;

namespace {

struct Experiment {
  std::function<void(bool fixed)> prepare;  // Sets the next input: the fixed one, or a random one.
  std::function<int()> run;                 // Returns a status.
  int expected = PUDICA_OK;                 // A job that ended early would look constant in time.
};

double largest_t(const Experiment& experiment, size_t count) {
  std::mt19937 random(1);
  std::vector<Sample> samples(count);
  for (Sample& sample : samples) {
    sample.fixed = random() % 2 == 0;
    experiment.prepare(sample.fixed);
    _mm_mfence();
    _mm_lfence();
    const uint64_t start = __rdtsc();
    const int status = experiment.run();
    _mm_lfence();
    sample.ticks = static_cast<double>(__rdtsc() - start);
    if (status != experiment.expected)
      throw std::runtime_error("a run ended with status " + std::to_string(status));
  }
  return ::largest_t(std::move(samples));
}

// Both classes do the same work beforehand and leave their input at the same address.
void choose(Bytes& input, bool fixed, const Bytes& fixed_input, const Bytes& random_input) {
  const char mask = static_cast<char>(-static_cast<int>(fixed));
  input.resize(fixed_input.size());
  for (size_t i = 0; i < input.size(); i++)
    input[i] = static_cast<char>((fixed_input[i] & mask) | (random_input[i] & ~mask));
}

// The nonce 1 selects the first entry in every row of the table. Both classes sign random inputs,
// since what follows from the public signature may take its own time.
template <pudica_shape kShape, size_t kJobs = 1>
double curve_nonce(Rig& rig, size_t samples) {
  const reference::Curve curve{kShape};
  const Number order = curve.order();
  const size_t size = order.size();
  std::vector<Job> jobs(kJobs, {curve.operation(), rig.seal(curve.plain(5)), ""});
  Bytes ones;
  while (ones.size() < kJobs * size) ones += Number(1).big_endian(size);
  Bytes nonces = ones;
  const auto prepare = [&](bool fixed) {
    Bytes random;
    for (Job& job : jobs) {
      job.input = curve.random_input(rig.random);
      random += reference::random_below(rig.random, order).big_endian(size);
    }
    choose(nonces, fixed, ones, random);
  };
  pudica_test_hooks.nonce = reinterpret_cast<const uint8_t*>(nonces.data());
  const double t = largest_t({prepare, [&] { return rig.run(jobs).back().status; }}, samples);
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
  return largest_t(
      {prepare, [&] { return rig.run(PUDICA_RSA, record, message).status; }, PUDICA_FAULT},
      samples);
}

// The input 0, which blinding leaves as it is, against random ones.
double rsa_input(Rig& rig, size_t samples) {
  const Bytes record = rig.seal(reference::RsaKey::generate(rig.random, 1024, 1024).plain());
  Bytes message;
  const auto prepare = [&](bool fixed) {
    choose(message, fixed, Bytes(256, 0), '\0' + reference::random_bytes(rig.random, 255));
  };
  return largest_t({prepare, [&] { return rig.run(PUDICA_RSA, record, message).status; }}, samples);
}

// The control for the check of statuses.
double damaged_key(Rig& rig, size_t samples) {
  Bytes record = rig.seal(reference::Curve{PUDICA_SHAPE_P256}.plain(5));
  record.back() ^= 1;
  const Bytes digest(32, 7);
  return largest_t({[](bool) {}, [&] { return rig.run(PUDICA_ECDSA, record, digest).status; }},
                   samples);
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
    return static_cast<int>(pudica::keys::unmask_oaep(block, label, hash));
  };
  return largest_t({prepare, run, /*expected=*/0}, samples);
}

double measure(const std::string& subject, const std::string& experiment, size_t samples) {
  if (experiment == "oaep") return oaep(subject == "leaky", samples);
  const std::map<std::string, double (*)(Rig&, size_t)> experiments = {
      {"p256-nonce", curve_nonce<PUDICA_SHAPE_P256>},
      {"p256-group", curve_nonce<PUDICA_SHAPE_P256, PUDICA_GROUP_MAX>},
      {"p384-nonce", curve_nonce<PUDICA_SHAPE_P384>},
      {"p521-nonce", curve_nonce<PUDICA_SHAPE_P521>},
      {"secp256k1-nonce", curve_nonce<PUDICA_SHAPE_SECP256K1>},
      {"ed25519-nonce", curve_nonce<PUDICA_SHAPE_ED25519>},
      {"rsa-exponent", rsa_exponent},
      {"rsa-input", rsa_input},
      {"damaged-key", damaged_key}};
  if (!experiments.contains(experiment)) throw std::runtime_error("there is no such experiment");
  Rig rig(settings_for(engine_named(subject)));
  return experiments.at(experiment)(rig, samples);
}

double judge() {
  std::vector<Sample> samples;
  for (Sample sample{}; std::cin >> sample.fixed >> sample.ticks;) samples.push_back(sample);
  return ::largest_t(std::move(samples));
}

}  // namespace

int main(int argc, char** argv) try {
  const bool judging = argc == 2 && std::string_view(argv[1]) == "judge";
  if (!judging && argc != 4) return 2;
  std::printf("%.2f\n", judging ? judge() : measure(argv[1], argv[2], std::stoul(argv[3])));
} catch (const std::exception& error) {
  std::cerr << "timing: " << error.what() << '\n';
  return 1;
}
