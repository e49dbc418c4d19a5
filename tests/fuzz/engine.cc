// Sealed records, tickets and envelopes. The inner layers are edited as whoever seals them could.
#include "module.h"
#include "shared/key_types/table.h"

namespace pudica::fuzz {
namespace {

using reference::Key;

enum RecordSite : uint8_t {
  kSealed,
  kJobInput,
  kKind,
  kPublicPart,
  kPrivatePart,
  kTicket,
  kRecordSites
};
enum KeyChoice : uint8_t {
  kP256,
  kP384,
  kP521,
  kSecp256k1,
  kEd25519,
  kRsa2048,
  kRsa3072,
  kRsa4096,
  kImport,
  kNextMaster
};

// Small primes in the larger shapes are quick to find.
const Key& plain_key(size_t choice) {
  static const std::vector<Key> keys = [] {
    reference::Random random(2);
    const auto rsa = reference::RsaKey::generate(random, 520, 504);
    return std::vector{reference::Curve{PUDICA_SHAPE_P256}.plain(0x1234567),
                       reference::Curve{PUDICA_SHAPE_P384}.plain(0x7654321),
                       reference::Curve{PUDICA_SHAPE_P521}.plain(0x1357),
                       reference::Curve{PUDICA_SHAPE_SECP256K1}.plain(0x2468),
                       reference::kEd25519.plain(0x9753),
                       rsa.plain(),
                       rsa.plain(PUDICA_SHAPE_RSA_3072),
                       rsa.plain(PUDICA_SHAPE_RSA_4096),
                       EngineKeys::get().plain_import_key(),
                       EngineKeys::get().next_master.as_next()};
  }();
  return keys[choice % keys.size()];
}

Key spoil_key(Key key, Spoiler& spoil) {
  const std::string kind =
      spoil(kKind, {static_cast<char>(key.purpose - 1), static_cast<char>(key.shape - 1)});
  Input numbers(kind);
  key.purpose = static_cast<pudica_purpose>(1 + numbers.next() % PUDICA_PURPOSE_NEXT_MASTER);
  key.shape = static_cast<pudica_shape>(1 + numbers.next() % PUDICA_SHAPE_ED25519);
  const pudica_record_layout layout = pudica_record_layout_of(key.shape);
  key.public_part = spoil(kPublicPart, key.public_part);
  key.public_part.resize(layout.private_offset - layout.public_offset);
  key.private_part = spoil(kPrivatePart, key.private_part);
  key.private_part.resize(layout.tag_offset - layout.private_offset);
  return key;
}

// What the operation takes with that key, if it takes that key.
std::string input_for(uint32_t operation, const Key& key, Spoiler& spoil,
                      reference::Random& random) {
  const size_t half = key.public_part.size() / 2;
  const auto curve = curve_of(key.shape);
  switch (operation) {
    case PUDICA_RSA:
      return std::string(key.public_part.find_last_not_of('\0', half - 1) + 1, 1);
    case PUDICA_ECDSA:
      return std::string(curve ? curve->size() : half, 'd');
    case PUDICA_EDDSA:
      return std::string(2, 0) + std::string(100, 'm');
    case PUDICA_GENERATE:
      if (curve) return {static_cast<char>(key.shape)};
      return with_tag(spoil(kTicket, first_ticket(key.shape)));
    case PUDICA_RESEAL:
      return EngineKeys::get().master.seal(plain_key(kRsa2048), random);
    default:
      return std::string(PUDICA_MAC_INPUT_SIZE, 'm');
  }
}

void check_output(const Job& job, const Key& key, const std::string& output) {
  using reference::Number;
  const size_t half = key.public_part.size() / 2;
  if (job.operation == PUDICA_RSA) {
    const Number n = Number::from_little_endian(key.public_part.substr(0, half));
    const Number e = Number::from_little_endian(key.public_part.substr(half));
    require(Number::from_big_endian(output).power(e, n) == Number::from_big_endian(job.input),
            "an RSA result is right");
  } else if (job.operation == PUDICA_ECDSA ||
             (job.operation == PUDICA_EDDSA && job.input.starts_with(std::string(2, 0)))) {
    require(reference::Curve{key.shape}.verifies(key, job.input, output), "a signature verifies");
  } else if (job.operation == PUDICA_RESEAL) {
    require(EngineKeys::get().next_master.open(output) == EngineKeys::get().master.open(job.input),
            "resealing keeps the key");
  }
}

// A ticket that was edited under its tag may name numbers that are not primes.
void check_generated(const Job& job, const Spoiler& spoil, const std::string& output) {
  require(job.input.size() != PUDICA_TICKET_SIZE || !spoil.changed(kJobInput),
          "a changed ticket is never accepted");
  if (output.size() == PUDICA_TICKET_SIZE) {
    require(output == with_tag(output.substr(0, PUDICA_TICKET_SIZE - PUDICA_TAG_SIZE)),
            "a ticket is authentic");
  } else if (!spoil.changed(kTicket)) {
    require(signs_as(output, EngineKeys::get().master.open(output)), "a new key signs");
  }
}

bool run_record(Input input) {
  const reference::MasterKey& master = EngineKeys::get().master;
  const uint32_t operation = input.next() % (PUDICA_EDDSA + 2);
  const Key& sound = plain_key(input.next());
  const uint32_t step_us = 10 + 3 * input.next();
  Spoiler spoil(input);
  reference::Random random(3);

  const Key key = spoil_key(sound, spoil);
  const Job job{operation,
                spoil(kSealed, operation == PUDICA_GENERATE ? "" : master.seal(key, random)),
                spoil(kJobInput, input_for(operation, key, spoil, random))};
  succeeded(public_key_of_record(job.key));
  load_module(master);
  const std::optional<std::string> output = run_job(job, step_us);
  require(holds_master(master), "no job harms the next");
  if (!output) return false;

  if (operation == PUDICA_GENERATE) {
    check_generated(job, spoil, *output);
  } else if (!job.key.empty()) {
    const bool signs =
        operation == PUDICA_RSA || operation == PUDICA_ECDSA || operation == PUDICA_EDDSA;
    require(!spoil.changed(kSealed), "a changed record is never accepted");
    require(key.purpose == (signs ? PUDICA_PURPOSE_SIGNING_KEY : PUDICA_PURPOSE_NEXT_MASTER),
            "a key serves its own purpose alone");
    require(operation != PUDICA_RESEAL || !spoil.changed(kJobInput),
            "a changed record is never resealed");
    if (key == sound) check_output(job, key, *output);
  }
  return true;
}

Seeds record_seeds() {
  const std::vector<std::pair<char, char>> uses = {
      {PUDICA_ECDSA, kP256},       {PUDICA_ECDSA, kP384},       {PUDICA_RSA, kRsa2048},
      {PUDICA_RSA, kRsa3072},      {PUDICA_RSA, kRsa4096},      {PUDICA_GENERATE, kP256},
      {PUDICA_ECDSA, kP521},       {PUDICA_ECDSA, kSecp256k1},  {PUDICA_EDDSA, kEd25519},
      {PUDICA_GENERATE, kEd25519}, {PUDICA_GENERATE, kRsa2048}, {PUDICA_MAC, kNextMaster},
      {PUDICA_RESEAL, kNextMaster}};
  Seeds seeds;
  for (const auto& [operation, key] : uses) {
    Spoiler::add_seeds(seeds, std::string{operation, key, 14}, kRecordSites);
  }
  return seeds;
}

// The recipient's fingerprint only explains a failure.
std::string without_recipient(std::string envelope) {
  return envelope.erase(offsetof(pudica_envelope_header, recipient),
                        sizeof(pudica_envelope_header::recipient));
}

// Anyone who knows the import key's public half can write an envelope, of any contents.
bool run_envelope(Input input) {
  const EngineKeys& engine = EngineKeys::get();
  const Key& sound = plain_key(input.next());
  Spoiler spoil(input);
  reference::Random random(3);

  const Key key = spoil_key(sound, spoil);
  const std::string written = engine.import_key.envelope_for(key, random);
  const Job job{PUDICA_UNWRAP, spoil(kSealed, engine.master.seal(plain_key(kImport), random)),
                spoil(kJobInput, written)};
  load_module(engine.master);
  const std::optional<std::string> record = run_job(job);
  if (!record) return false;

  require(!spoil.changed(kSealed), "a changed import key is never accepted");
  require(without_recipient(job.input) == without_recipient(written),
          "a changed envelope is never accepted");
  require(key.purpose == PUDICA_PURPOSE_SIGNING_KEY, "only signing keys come in");
  require(engine.master.open(*record) == key, "the record holds what the envelope did");
  succeeded(public_key_of_record(*record));
  // The daemon tries a new key like this, before it knows that the numbers belong together.
  const bool signs = signs_as(*record, key);
  require(signs || key != sound, "a sound key signs");
  require(holds_master(engine.master), "no key harms the next job");
  return true;
}

Seeds envelope_seeds() {
  Seeds seeds;
  for (char key = kP256; key <= kRsa4096; ++key) {
    Spoiler::add_seeds(seeds, std::string{key}, kRecordSites);
  }
  return seeds;
}

}  // namespace

Target record_target() { return {record_seeds, run_record}; }
Target envelope_target() { return {envelope_seeds, run_envelope}; }

}  // namespace pudica::fuzz
