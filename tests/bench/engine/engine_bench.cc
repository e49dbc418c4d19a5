// Usage: engine_bench portable|avx512|avx2[-without-vaes] KEY_TYPE SECONDS STEP_US [JOBS_AT_ONCE]
// Signs on the calling thread and prints one JSON object. Rates are per second of CPU time.
#include <x86intrin.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <ctime>
#include <map>
#include <vector>

#include "rig.h"

using reference::Bytes;

namespace {

constexpr int kVerifyEvery = 255;

struct Workload {
  pudica_operation operation;
  Bytes record;
  Bytes input;
  std::function<bool(const Bytes&)> verifies;
};

Workload workload_for(const std::string& type, Rig& rig) {
  if (type.starts_with("rsa-")) {
    const int bits = std::stoi(type.substr(4));
    const auto key = reference::RsaKey::generate(rig.random, bits / 2, bits / 2);
    const auto message = reference::random_below(rig.random, key.n());
    const Bytes expected = key.sign(message).big_endian(bits / 8);
    return {PUDICA_RSA, rig.seal(key.plain()), message.big_endian(bits / 8),
            [=](const Bytes& signature) { return signature == expected; }};
  }
  const std::map<std::string, pudica_shape> shapes{{"p256", PUDICA_SHAPE_P256},
                                                   {"p384", PUDICA_SHAPE_P384},
                                                   {"p521", PUDICA_SHAPE_P521},
                                                   {"secp256k1", PUDICA_SHAPE_SECP256K1},
                                                   {"ed25519", PUDICA_SHAPE_ED25519}};
  const reference::Curve curve{shapes.at(type)};
  const auto key = curve.plain(reference::random_below(rig.random, curve.order()));
  const Bytes input = curve.random_input(rig.random);
  return {curve.operation(), rig.seal(key), input,
          [=](const Bytes& signature) { return curve.verifies(key, input, signature); }};
}

double cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

double wall_us() {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration<double, std::micro>(now).count();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 5 && argc != 6) return 2;
  const std::string name = argv[1];
  pudica_settings settings = settings_for(engine_named(name.substr(0, name.find('-'))));
  if (name.ends_with("-without-vaes")) settings.features &= ~PUDICA_CPU_VAES;
  settings.step_us = std::stoi(argv[4]);
  Rig rig(settings);
  const Workload work = workload_for(argv[2], rig);

  const std::vector<Job> jobs(argc == 6 ? std::stoi(argv[5]) : 1,
                              {work.operation, work.record, work.input});

  std::vector<uint64_t> totals;
  totals.reserve(1 << 22);
  rig.before_step = [&] {
    if (totals.size() < totals.capacity()) totals.push_back(rig.counters().step_cycles);
    return true;
  };
  std::vector<Bytes> samples;
  int signatures = 0;
  const double start_us = wall_us();
  const uint64_t start_ticks = __rdtsc();
  const double start = cpu_seconds();
  for (const double end = start + std::stod(argv[3]);
       signatures % 64 != 0 || cpu_seconds() < end;) {
    for (Outcome& outcome : rig.run(jobs)) {
      if (outcome.status != PUDICA_OK) return 1;
      if (signatures++ % kVerifyEvery == 0) samples.push_back(std::move(outcome.output));
    }
  }
  const double seconds = cpu_seconds() - start;
  const double ticks_per_us = static_cast<double>(__rdtsc() - start_ticks) / (wall_us() - start_us);
  if (!std::ranges::all_of(samples, work.verifies)) return 1;

  std::vector<double> steps_us;
  for (size_t i = 1; i < totals.size(); i++)
    steps_us.push_back(static_cast<double>(totals[i] - totals[i - 1]) / ticks_per_us);
  std::ranges::sort(steps_us);
  std::printf(
      R"({"ops_per_second": %.1f, "steps": %.1f, "step_p50_us": %.1f, "step_p999_us": %.1f})"
      "\n",
      signatures / seconds, static_cast<double>(rig.counters().steps) / signatures,
      steps_us[steps_us.size() / 2], steps_us[steps_us.size() * 999 / 1000]);
}
