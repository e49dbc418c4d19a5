#include "keys/factory.h"

#include <future>

#include "shared/base/openssl.h"
#include "shared/base/text.h"
#include "shared/envelope/envelope.h"
#include "shared/key_types/table.h"
#include "signer/errors.h"

namespace pudica::keys {
namespace {

// Callers cause these jobs, so they share one place in the fair queue instead of going ahead of it.
Result<std::string> run_in_turn(Signer& signer, pudica_operation operation,
                                std::shared_ptr<const SealedKey> key, std::string_view input) {
  const auto batch = std::make_shared<Batch>();
  batch->client = "new keys";
  batch->tasks.push_back({operation, std::move(key), std::string(input)});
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
  const Algorithm& algorithm = key.type->algorithm;
  const size_t least = allow_weak_keys ? algorithm.least_weak_bits : algorithm.least_bits;
  if (key.bits >= least) return {};
  const std::string advice =
      cat("; allow_weak_keys in the config lowers that to ", algorithm.least_weak_bits);
  return Error{Category::kInvalidArgument, "WEAK_KEY",
               cat("this ", algorithm.name, " key has ", key.bits, " bits, and ", least,
                   " is the least", allow_weak_keys ? "" : advice)};
}

}  // namespace

Result<std::string> Factory::generate(const KeyType& type, std::string_view id,
                                      const Deadline& deadline) {
  PUDICA_TRY(signer_.require(type));
  const Result<> is_current = signer_.require(PUDICA_GENERATES_RSA);
  if (type.algorithm.searches_primes) PUDICA_TRY(is_current);
  // One object for all the jobs, so that the queue learns what they cost.
  const auto no_key = std::make_shared<SealedKey>("");
  std::string output(1, static_cast<char>(type.shape));
  // Two copies of a snapshot may get the same random bytes, and must not make one key for two IDs.
  if (is_current.ok()) output += sha256(cat(id, " ", Clock::now().time_since_epoch().count()));
  do {
    PUDICA_TRY(deadline.check());
    output = PUDICA_TRY(run_in_turn(signer_, PUDICA_GENERATE, no_key, output));
  } while (output.size() == PUDICA_TICKET_SIZE);
  PUDICA_TRY(prove(output));
  return output;
}

Result<std::string> Factory::unwrap(std::string_view envelope) {
  const store::Summary summary = store_.summary();
  if (!summary.unsealed) return sealed_error();
  const EnvelopeParts parts = PUDICA_TRY(split_envelope(envelope));
  if (parts.for_engine.size() > PUDICA_ENVELOPE_MAX) return engine_error(PUDICA_BAD_ENVELOPE);
  const size_t record_at = sizeof(pudica_envelope_header) + PUDICA_KEM_SIZE;
  if (const KeyType* type = key_type_of_record(parts.for_engine.substr(record_at))) {
    PUDICA_TRY(signer_.require(*type));
  }
  if (parts.terms) PUDICA_TRY(signer_.require(PUDICA_OPENS_BOUND_ENVELOPES));
  Result<std::string> record = run_in_turn(
      signer_, PUDICA_UNWRAP, std::make_shared<SealedKey>(summary.import_key), parts.for_engine);
  if (!record.ok() && record.error().reason == engine_error(PUDICA_BAD_REQUEST).reason) {
    return engine_error(PUDICA_BAD_ENVELOPE);
  }
  if (record.ok()) PUDICA_TRY(prove(*record));
  return record;
}

Result<> Factory::prove(std::string_view record) {
  const Result<PublicKey> key = public_key_of_record(record);
  if (!key.ok()) return inconsistent();
  PUDICA_TRY(check_strength(*key, allow_weak_keys_));

  const Algorithm& algorithm = key->type->algorithm;
  // It is below any modulus and order, and its zeros select the pure scheme of EdDSA.
  const std::string message = std::string(2, '\0') + random_bytes(key->bytes() - 2);
  const Result<std::string> signature = run_in_turn(
      signer_, algorithm.operation, std::make_shared<SealedKey>(std::string(record)), message);
  if (!signature.ok()) {
    const Category category = signature.error().category;
    const bool passing =
        category == Category::kUnavailable || category == Category::kResourceExhausted;
    return passing ? signature.error() : inconsistent();
  }
  const bool good = algorithm.verifies(*key, message, *signature);
  ERR_clear_error();
  return good ? Result<>() : inconsistent();
}

}  // namespace pudica::keys
