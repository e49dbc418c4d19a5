#include <array>
#include <cstring>
#include <functional>
#include <iostream>
#include <random>
#include <vector>

#include "probe.h"

namespace probe {
namespace {

constexpr std::array<unsigned long, 6> kCommands = {PUDICA_IOC_STATE, PUDICA_IOC_CPU,
                                                    PUDICA_IOC_LOAD,  PUDICA_IOC_WIPE,
                                                    PUDICA_IOC_RUN,   PUDICA_IOC_SWITCH};
constexpr uint64_t kKernelAddress = 0xffffffff81000000;
constexpr size_t kP256Bytes = 32;
constexpr size_t kRoom = 1 << _IOC_SIZEBITS;

// Each round takes a request that works and spoils it in one way, or makes one up.
class Fuzzer {
 public:
  Fuzzer(int device, uint64_t seed) : device_(device), random_(seed) {}

  bool make_key() {
    const std::array<uint8_t, 1> shape = {PUDICA_SHAPE_P256};
    pudica_ioc_job job = job_for(PUDICA_GENERATE, {}, shape, output_);
    if (!accepted(batch_for(device_, job), job)) return false;
    key_.assign(output_.begin(), output_.begin() + job.output_size);
    return true;
  }

  bool signs() {
    return signs_after([](auto&, auto&, auto&) {});
  }

  bool accepts_spoiled_batch() {
    return signs_after([this](auto& batch, auto& job, auto& key) { spoil(batch, job, key); });
  }

  bool accepts_made_up_job() {
    const std::vector<uint8_t> key = bytes(below(PUDICA_KEY_MAX) + 1);
    const std::vector<uint8_t> input = bytes(below(PUDICA_INPUT_MAX + 1));
    pudica_ioc_job job = job_for(below(PUDICA_EDDSA + 2), key, input, output_);
    return accepted(batch_for(device_, job), job);
  }

  bool accepts_made_up_request() {
    std::vector<uint8_t> request = bytes(kRoom);
    const uint32_t version = PUDICA_ABI_VERSION;
    if (below(2) != 0) std::memcpy(request.data(), &version, sizeof(version));
    unsigned long command = kCommands.at(below(kCommands.size()));
    if (below(2) != 0) command ^= 1UL << below(32);
    if (call(device_, command, below(8) == 0 ? nullptr : request.data()) != 0) return false;

    pudica_ioc_switch reply{};
    std::memcpy(&reply, request.data(), sizeof(reply));
    return command != PUDICA_IOC_SWITCH || reply.status == PUDICA_OK;
  }

 private:
  using Spoiler = std::function<void(pudica_ioc_run&, pudica_ioc_job&, std::vector<uint8_t>&)>;

  uint32_t below(size_t limit) { return random_() % limit; }
  // Not zero, and as often small as large.
  uint32_t some() { return 1U << below(32); }
  uint64_t bad_address() { return below(2) != 0 ? kKernelAddress : below(4096); }

  std::vector<uint8_t> bytes(size_t count) {
    std::vector<uint8_t> result(count);
    for (uint8_t& byte : result) byte = random_();
    return result;
  }

  [[nodiscard]] bool accepted(pudica_ioc_run batch, const pudica_ioc_job& job) const {
    return call(device_, PUDICA_IOC_RUN, &batch) == 0 &&
           (job.status == PUDICA_OK || job.output_size != 0);
  }

  bool signs_after(const Spoiler& spoiler) {
    std::vector<uint8_t> key = key_;
    const std::vector<uint8_t> digest = bytes(kP256Bytes);
    pudica_ioc_job job = job_for(PUDICA_ECDSA, key, digest, output_);
    pudica_ioc_run batch = batch_for(device_, job);
    spoiler(batch, job, key);
    return accepted(batch, job);
  }

  void spoil(pudica_ioc_run& batch, pudica_ioc_job& job, std::vector<uint8_t>& key) {
    const std::vector<std::function<void()>> ways = {
        [&] { batch.version ^= some(); },
        [&] { batch.count = below(2) != 0 ? 0 : PUDICA_BATCH_MAX + some(); },
        [&] { batch.jobs = bad_address(); },
        [&] { batch.master.check[below(PUDICA_TAG_SIZE)] ^= 1U << below(8); },
        [&] { batch.master.epoch ^= some(); },
        [&] { batch.settings.engine = PUDICA_ENGINE_AVX2 + some(); },
        [&] { batch.settings.features |= PUDICA_CPU_RTM; },
        [&] { batch.settings.features |= (PUDICA_CPU_VAES << 1) << below(24); },
        [&] { batch.settings.transactions = some(); },
        [&] { batch.settings.step_us = below(2) != 0 ? 0 : 1'000'000 + some(); },
        [&] { batch.settings.abort_limit = 0; },
        [&] { job.operation ^= some(); },
        [&] { job.operation = PUDICA_SWITCH; },
        [&] { job.key_size ^= some(); },
        [&] { job.input_size ^= some(); },
        [&] { job.output_size = below(2 * kP256Bytes); },
        [&] { job.key = bad_address(); },
        [&] { job.input = bad_address(); },
        [&] { job.output = bad_address(); },
        [&] { job.reserved = some(); },
        [&] { key.at(below(key.size())) ^= 1U << below(8); },
    };
    ways.at(below(ways.size()))();
  }

  int device_;
  std::mt19937_64 random_;
  std::vector<uint8_t> key_;
  std::vector<uint8_t> output_ = std::vector<uint8_t>(PUDICA_OUTPUT_MAX);
};

}  // namespace

bool fuzz(int device, uint64_t seed, int rounds) {
  Fuzzer fuzzer(device, seed);
  const auto fail = [](const char* what, int round) {
    std::cout << what << " in round " << round << '\n';
    return false;
  };
  if (!fuzzer.make_key() || !fuzzer.signs()) return fail("a good request failed", 0);
  for (int round = 1; round <= rounds; ++round) {
    if (fuzzer.accepts_spoiled_batch()) return fail("a spoiled batch was accepted", round);
    if (fuzzer.accepts_made_up_job()) return fail("a made-up job was accepted", round);
    if (fuzzer.accepts_made_up_request()) return fail("a made-up request was accepted", round);
  }
  return fuzzer.signs() || fail("a good request failed", rounds);
}

}  // namespace probe
