#include "keys/factory.h"

#include <array>
#include <future>

#include "shared/base/openssl.h"
#include "shared/base/text.h"
#include "signer/errors.h"

namespace pudica::keys {
namespace {

constexpr size_t kLeastRsaBits = 2048;
constexpr size_t kLeastWeakRsaBits = 1024;

Bignum number(std::string_view big_endian) {
  return Bignum(BN_bin2bn(byte_data(big_endian), static_cast<int>(big_endian.size()), nullptr));
}

// By hand, because OpenSSL's RSA refuses large exponents.
bool rsa_verifies(const PublicKey& key, std::string_view message, std::string_view signature) {
  const BignumContext context(BN_CTX_new());
  const Bignum result(BN_new());
  const Bignum exponent = number(key.exponent);
  return BN_is_one(exponent.get()) == 0 &&
         BN_mod_exp(result.get(), number(signature).get(), exponent.get(),
                    number(key.modulus).get(), context.get()) == 1 &&
         BN_cmp(result.get(), number(message).get()) == 0;
}

bool ecdsa_verifies(const PublicKey& key, std::string_view digest, std::string_view r_and_s) {
  const uint8_t* der = byte_data(key.der);
  const Pkey parsed(d2i_PUBKEY(nullptr, &der, static_cast<long>(key.der.size())));
  const PkeyContext context(parsed ? EVP_PKEY_CTX_new(parsed.get(), nullptr) : nullptr);
  const std::string signature = ecdsa_to_der(r_and_s);
  return context && EVP_PKEY_verify_init(context.get()) == 1 &&
         EVP_PKEY_verify(context.get(), byte_data(signature), signature.size(), byte_data(digest),
                         digest.size()) == 1;
}

// Callers cause these jobs, so they share one place in the fair queue instead of going ahead of it.
Result<std::string> run_in_turn(Signer& signer, pudica_operation operation, std::string_view key,
                                std::string_view input) {
  const auto batch = std::make_shared<Batch>();
  batch->client = "new keys";
  batch->tasks = {{operation, std::make_shared<SealedKey>(std::string(key)), std::string(input)}};
  const auto output = std::make_shared<std::promise<Result<std::string>>>();
  auto future = output->get_future();
  batch->done = [output](Batch& finished) { output->set_value(finished.tasks[0].output); };
  PUDICA_TRY(signer.submit(batch));
  return future.get();
}

Error inconsistent() {
  return {Category::kInvalidArgument, "INCONSISTENT_KEY",
          "the key made no valid signature: its parts do not belong together; check it with "
          "`openssl pkey -check`"};
}

Result<> check_strength(const PublicKey& key, bool allow_weak_keys) {
  const size_t least = allow_weak_keys ? kLeastWeakRsaBits : kLeastRsaBits;
  if (!key.is_rsa() || key.bits >= least) return {};
  return Error{Category::kInvalidArgument, "WEAK_KEY",
               cat("this RSA key has ", key.bits, " bits, and ", least, " is the least",
                   allow_weak_keys ? "" : "; allow_weak_keys in the config lowers that to 1024")};
}

}  // namespace

Result<KeyType> KeyType::named(std::string_view name) {
  static constexpr std::array<KeyType, 5> kTypes{{{"rsa-2048", PUDICA_SHAPE_RSA_2048, 2048},
                                                  {"rsa-3072", PUDICA_SHAPE_RSA_3072, 3072},
                                                  {"rsa-4096", PUDICA_SHAPE_RSA_4096, 4096},
                                                  {"p256", PUDICA_SHAPE_P256, 0},
                                                  {"p384", PUDICA_SHAPE_P384, 0}}};
  for (const KeyType& type : kTypes) {
    if (type.name == name) return type;
  }
  return Error{Category::kInvalidArgument, "BAD_KEY_TYPE",
               cat(quote(name), " is no key type; use rsa-2048, rsa-3072, rsa-4096, p256 or p384")};
}

Result<std::string> Factory::generate(const KeyType& type, const Deadline& deadline) {
  if (type.rsa_bits == 0) {
    const std::string shape(1, static_cast<char>(type.shape));
    std::string record = PUDICA_TRY(run_in_turn(signer_, PUDICA_GENERATE, "", shape));
    PUDICA_TRY(prove(record));
    return record;
  }
  const Result<std::string> envelope = generate_rsa_(
      type.rsa_bits, import_public_key(), [&deadline] { return !deadline.check().ok(); });
  PUDICA_TRY(deadline.check());
  if (!envelope.ok()) return envelope.error();
  return unwrap(*envelope);
}

Result<std::string> Factory::unwrap(std::string_view envelope) {
  const store::Summary summary = store_.summary();
  if (!summary.unsealed) return sealed_error();
  if (envelope.size() < sizeof(pudica_envelope_header) || envelope.size() > PUDICA_ENVELOPE_MAX ||
      !envelope.starts_with(PUDICA_ENVELOPE_MAGIC)) {
    return Error{Category::kInvalidArgument, "BAD_ENVELOPE",
                 "that is no envelope; `pudica key import` makes one from a key file"};
  }
  Result<std::string> record = run_in_turn(signer_, PUDICA_UNWRAP, summary.import_key, envelope);
  if (!record.ok() && record.error().reason == engine_error(PUDICA_BAD_REQUEST).reason) {
    return engine_error(PUDICA_BAD_ENVELOPE);
  }
  if (record.ok()) PUDICA_TRY(prove(*record));
  return record;
}

Result<> Factory::prove(std::string_view record) {
  const Result<PublicKey> key = PublicKey::of_record(record);
  if (!key.ok()) return inconsistent();
  PUDICA_TRY(check_strength(*key, allow_weak_keys_));

  const std::string message = '\0' + random_bytes(key->bytes() - 1);
  const Result<std::string> signature =
      run_in_turn(signer_, key->is_rsa() ? PUDICA_RSA : PUDICA_ECDSA, record, message);
  if (!signature.ok()) {
    const Category category = signature.error().category;
    const bool passing =
        category == Category::kUnavailable || category == Category::kResourceExhausted;
    return passing ? signature.error() : inconsistent();
  }
  const bool good = (key->is_rsa() ? rsa_verifies : ecdsa_verifies)(*key, message, *signature);
  ERR_clear_error();
  return good ? Result<>() : inconsistent();
}

}  // namespace pudica::keys
