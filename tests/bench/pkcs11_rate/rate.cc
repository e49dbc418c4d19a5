// pkcs11_rate MODULE LABEL SECONDS: prints how many signatures one thread makes in a second.
#include <chrono>

#include "e2e/clients/loaded_module.h"

int main(int argc, char** argv) {
  using Clock = std::chrono::steady_clock;
  using Signature = pudica::testing::LoadedModule::Signature;
  constexpr int kVerifyEvery = 64;
  if (argc != 4) return 2;
  const pudica::testing::LoadedModule module(argv[1], argv[2]);
  const double seconds = std::strtod(argv[3], nullptr);
  for (int i = 0; i < 20; ++i) module.sign(module.session);

  const Clock::time_point start = Clock::now();
  std::chrono::duration<double> elapsed{};
  std::vector<Signature> sample;
  int count = 0;
  for (; elapsed.count() < seconds; elapsed = Clock::now() - start) {
    Signature signature = module.signature_of({}, module.session);
    if (count++ % kVerifyEvery == 0) sample.push_back(std::move(signature));
  }
  for (const Signature& signature : sample) module.verify({}, signature, module.session);
  std::printf("%f\n", count / elapsed.count());
  pudica::testing::expect(module.call->C_Finalize(nullptr), "C_Finalize");
}
