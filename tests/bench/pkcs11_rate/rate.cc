// pkcs11_rate MODULE LABEL SECONDS [THREADS]: prints how many signatures are made in a second.
#include <atomic>
#include <chrono>
#include <thread>

#include "e2e/clients/loaded_module.h"

int main(int argc, char** argv) {
  using Clock = std::chrono::steady_clock;
  using Signature = pudica::testing::LoadedModule::Signature;
  constexpr int kVerifyEvery = 256;
  if (argc != 4 && argc != 5) return 2;
  const pudica::testing::LoadedModule module(argv[1], argv[2]);
  const std::chrono::duration<double> seconds(std::strtod(argv[3], nullptr));
  std::vector<std::vector<Signature>> samples(argc == 5 ? std::strtoul(argv[4], nullptr, 10) : 1);
  for (int i = 0; i < 20; ++i) module.sign(module.session);

  const Clock::time_point start = Clock::now();
  std::atomic<int> count = 0;
  std::vector<std::jthread> threads;
  threads.reserve(samples.size());
  for (std::vector<Signature>& sample : samples) {
    threads.emplace_back([&, session = module.open_session()] {
      while (Clock::now() - start < seconds) {
        Signature signature = module.signature_of({}, session);
        if (count++ % kVerifyEvery == 0) sample.push_back(std::move(signature));
      }
    });
  }
  threads.clear();
  const std::chrono::duration<double> elapsed = Clock::now() - start;
  for (const std::vector<Signature>& sample : samples) {
    for (const Signature& signature : sample) module.verify({}, signature, module.session);
  }
  std::printf("%f\n", count / elapsed.count());
  pudica::testing::expect(module.call->C_Finalize(nullptr), "C_Finalize");
}
