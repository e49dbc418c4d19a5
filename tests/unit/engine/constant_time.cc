// Runs every operation of the portable engine with the master key marked undefined for Valgrind.
// All other secrets are decrypted or derived with it, so they are undefined too.
#include <valgrind/memcheck.h>

#include <cstdio>
#include <cstdlib>

#include "rig.h"

using reference::Bytes;
using reference::RsaKey;

namespace {

void run(Rig& rig, pudica_operation operation, const Bytes& key, const Bytes& input,
         pudica_status expected = PUDICA_OK) {
  VALGRIND_MAKE_MEM_UNDEFINED(rig.master.key.data(), rig.master.key.size());
  const Outcome outcome = rig.run(operation, key, input);
  VALGRIND_MAKE_MEM_DEFINED(rig.master.key.data(), rig.master.key.size());
  (void)VALGRIND_CHECK_MEM_IS_DEFINED(outcome.output.data(), outcome.output.size());
  if (outcome.status == expected) return;
  std::fprintf(stderr, "operation %d gave status %d\n", operation, outcome.status);
  std::exit(1);
}

void run_everything(const pudica_settings& settings) {
  Rig rig(settings);
  // Small primes are quick to find, and the engine's path depends only on the shape.
  const RsaKey rsa = RsaKey::generate(rig.random, 256, 256);
  for (const auto shape : {PUDICA_SHAPE_RSA_2048, PUDICA_SHAPE_RSA_3072, PUDICA_SHAPE_RSA_4096})
    run(rig, PUDICA_RSA, rig.seal(rsa.plain(shape)), Bytes(64, 7));
  for (const reference::Curve curve : {reference::Curve{PUDICA_SHAPE_P256}, {PUDICA_SHAPE_P384}}) {
    run(rig, PUDICA_GENERATE, "", Bytes(1, static_cast<char>(curve.shape)));
    run(rig, PUDICA_ECDSA, rig.seal(curve.plain(5)), Bytes(curve.size(), 7));
  }

  reference::Key door = rsa.plain(PUDICA_IMPORT_SHAPE);
  door.purpose = PUDICA_PURPOSE_IMPORT_KEY;
  run(rig, PUDICA_UNWRAP, rig.seal(door), rsa.envelope_for(rsa.plain(), rig.random));

  const Bytes next = rig.seal(reference::MasterKey{Bytes(32, 1), 2}.as_next());
  run(rig, PUDICA_MAC, "", Bytes(PUDICA_MAC_INPUT_SIZE, 7));
  run(rig, PUDICA_CHECK_MAC, "", Bytes(PUDICA_MAC_INPUT_SIZE + PUDICA_TAG_SIZE, 7), PUDICA_BAD_KEY);
  run(rig, PUDICA_RESEAL, next, rig.seal(door));
  run(rig, PUDICA_SWITCH, next, "");
}

}  // namespace

int main() {
  // Valgrind runs MULX and ADX, but its CPUID does not say so.
  pudica_settings settings = settings_for(PUDICA_ENGINE_PORTABLE);
  for (const uint32_t features : {PUDICA_CPU_AES | 0, PUDICA_CPU_AES | PUDICA_CPU_ADX}) {
    settings.features = features;
    run_everything(settings);
  }
}
