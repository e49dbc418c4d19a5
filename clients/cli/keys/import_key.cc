#include "cli/keys/import_key.h"

#include "cli/core/output.h"
#include "shared/base/text.h"
#include "shared/envelope/envelope.h"
#include "shared/key_types/table.h"

namespace pudica::cli {
namespace {

// Opening the envelope, and the trial signature, take their time on a slow host.
constexpr std::chrono::minutes kImportTime(2);

// The first release, which signs no import key, calls an envelope of a newer type of key damaged.
Error explain_refusal(Client& client, std::string_view envelope, Error refusal) {
  const size_t record_at = sizeof(pudica_envelope_header) + PUDICA_KEM_SIZE;
  const KeyType* type = key_type_of_record(envelope.substr(record_at));
  if (refusal.reason != "BAD_ENVELOPE" || type == nullptr || type->needs == 0) return refusal;
  const Result<ImportOffer> offer = fetch_import_offer(client);
  if (!offer.ok() || !offer->identity_key.empty()) return refusal;
  return {Category::kUnimplemented, "DAEMON_OUTDATED",
          cat("the daemon does not know ", type->name, " keys; upgrade pudicad")};
}

Result<v1::Key> send_import(Client& client, v1::ImportKeyRequest& request) {
  if (request.request_id().empty()) request.set_request_id(to_hex(random_bytes(16)));
  client.allow_at_least(kImportTime);
  const auto response = client.call<v1::KeyResponse>("ImportKey", request);
  if (!response.ok()) return explain_refusal(client, request.envelope(), response.error());
  return response->key();
}

}  // namespace

Result<ImportOffer> fetch_import_offer(Client& client) {
  const auto response =
      PUDICA_TRY(client.call<v1::GetImportKeyResponse>("GetImportKey", v1::GetImportKeyRequest()));
  ImportOffer offer{response.public_key(), response.identity_key(), response.identity_signature(),
                    response.takes_bound_envelopes()};
  PUDICA_TRY(check_offer(offer, client.store_identity()));
  return offer;
}

Terms terms_of(const std::string& id, const v1::KeySettings& settings) {
  const v1::Limits& limits = settings.limits();
  Terms terms{.id = id,
              .rate = limits.rate(),
              .burst = limits.burst(),
              .in_flight = limits.in_flight(),
              .daily = limits.daily()};
  terms.allow(settings.allowed_operations());
  return terms;
}

Result<v1::Key> import_key(Client& client, Pkey key, v1::ImportKeyRequest request,
                           std::string_view source) {
  const ImportOffer offer = PUDICA_TRY(fetch_import_offer(client));
  std::optional<Terms> terms = terms_of(request.id(), request.settings());
  if (const Result<> takes = check_takes_bound_envelopes(offer); !takes.ok()) {
    // An impostor would say so too. Without a pin, it could as well hand out a key of its own.
    if (!client.store_identity().empty()) return takes.error();
    notice(cat("warning: sending the key unbound, because ", takes.error().message));
    terms.reset();
  }
  const Result<std::string> envelope = write_envelope(key.get(), offer.public_key, nullptr, terms);
  key.reset();
  if (!envelope.ok()) return blame_file(source, envelope.error());
  request.set_envelope(*envelope);
  return send_import(client, request);
}

Result<v1::Key> import_envelope(Client& client, v1::ImportKeyRequest request) {
  // An older daemon would call a bound envelope damaged.
  if (PUDICA_TRY(split_envelope(request.envelope())).terms) {
    PUDICA_TRY(check_takes_bound_envelopes(PUDICA_TRY(fetch_import_offer(client))));
  }
  return send_import(client, request);
}

Error blame_file(std::string_view path, Error error) {
  if (!path.empty()) error.message = cat("cannot use ", quote(path), ": ", error.message);
  return error;
}

}  // namespace pudica::cli
