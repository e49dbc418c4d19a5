// Runs every operation of the portable engine with the master key marked undefined for Valgrind.
// All other secrets are decrypted or derived with it, so they are undefined too.
#include <valgrind/memcheck.h>

#include <cstdio>
#include <cstdlib>

#include "rig.h"

using reference::Bytes;
using reference::RsaKey;

namespace {

Bytes run(Rig& rig, pudica_operation operation, const Bytes& key, const Bytes& input,
          pudica_status expected = PUDICA_OK) {
  VALGRIND_MAKE_MEM_UNDEFINED(rig.master.key.data(), rig.master.key.size());
  const Outcome outcome = rig.run(operation, key, input);
  VALGRIND_MAKE_MEM_DEFINED(rig.master.key.data(), rig.master.key.size());
  (void)VALGRIND_CHECK_MEM_IS_DEFINED(outcome.output.data(), outcome.output.size());
  if (outcome.status == expected) return outcome.output;
  std::fprintf(stderr, "operation %d gave status %d\n", operation, outcome.status);
  std::exit(1);
}

// A whole search would take Valgrind minutes. So one runs until it has tested a candidate, and then
// the test, which knows the master key, writes the ticket of a search that has found both primes.
void search_for_a_key(Rig& rig) {
  Bytes ticket = run(rig, PUDICA_GENERATE, "", Bytes(1, PUDICA_SHAPE_RSA_2048));
  for (int job = 0; job < 2; job++) ticket = run(rig, PUDICA_GENERATE, "", ticket);
  ticket.resize(PUDICA_TICKET_SIZE - PUDICA_TAG_SIZE);
  ticket[1] = 2;
  ticket[28] = 1;
  const Bytes keys = reference::derive(rig.master.key, "tickets", Bytes(16, 0));
  const Bytes record =
      run(rig, PUDICA_GENERATE, "", ticket + reference::cmac(keys.substr(32), ticket));
  (void)rig.master.open(record);
}

void run_everything(const pudica_settings& settings) {
  Rig rig(settings);
  // Small primes are quick to find, and the engine's path depends only on the shape.
  const RsaKey rsa = RsaKey::generate(rig.random, 256, 256);
  for (const auto shape : {PUDICA_SHAPE_RSA_2048, PUDICA_SHAPE_RSA_3072, PUDICA_SHAPE_RSA_4096})
    run(rig, PUDICA_RSA, rig.seal(rsa.plain(shape)), Bytes(64, 7));
  for (const reference::Curve& curve : reference::kCurves) {
    run(rig, PUDICA_GENERATE, "", Bytes(1, static_cast<char>(curve.shape)));
    run(rig, curve.operation(), rig.seal(curve.plain(5)), curve.random_input(rig.random));
  }

  search_for_a_key(rig);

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
