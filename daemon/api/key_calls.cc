// The calls that read and change keys.
#include "api/translate.h"
#include "shared/base/text.h"
#include "shared/key_types/table.h"

namespace pudica::api {
namespace {

using keys::Key;
using policy::kAdmin;
using policy::kManage;
using policy::kRead;
using policy::kUse;
using v1::KeyResponse;

void describe_limits(const keys::Limits& limits, v1::Limits& out) {
  out.set_rate(limits.rate);
  out.set_burst(limits.burst);
  out.set_in_flight(limits.in_flight);
  out.set_daily(limits.daily);
}

// All but the limits.
void describe_public(const Key& key, v1::Key& out) {
  out.set_id(key.id);
  out.set_state(static_cast<v1::KeyState>(key.state));
  if (key.uid.empty()) return;  // It is damaged.
  out.set_uid(key.uid);
  out.set_label(key.label);
  out.set_type(key.public_key.type_name);
  out.set_public_key(key.public_key.der);
  for (int number = v1::OPERATION_SIGN; number <= v1::Operation_MAX; ++number) {
    if ((key.allowed >> number & 1) != 0) out.add_allowed_operations(v1::Operation(number));
  }
  out.set_provenance(static_cast<v1::Provenance>(key.provenance));
  out.set_pkcs11_id(key.pkcs11_id);
  for (const std::string& certificate : key.chain) out.add_certificate_chain(certificate);
  out.set_create_time(key.create_time);
  out.set_destroy_time(key.destroy_time);
  keys::put_pkcs11_names(key, out);
  out.set_session(key.session_of.has_value());
}

void describe_whole(const Key& key, v1::Key& out) {
  describe_public(key, out);
  if (key.uid.empty()) return;
  describe_limits(key.limits, *out.mutable_limits());
}

Result<> respond(const Result<Key>& key, KeyResponse& response) {
  if (!key.ok()) return key.error();
  describe_whole(*key, *response.mutable_key());
  return {};
}

Result<keys::Operations> to_operations(const google::protobuf::RepeatedField<int>& numbers) {
  keys::Operations operations = 0;
  for (const int number : numbers) {
    if (number == v1::OPERATION_UNSPECIFIED || !v1::Operation_IsValid(number)) {
      return Error{Category::kInvalidArgument, "BAD_PARAMETERS",
                   "an operation must be sign, decrypt or raw"};
    }
    operations |= bit(static_cast<keys::Operation>(number));
  }
  return operations;
}

template <typename Request>
Result<keys::NewKey> to_new_key(const Call& call, const Request& request) {
  const v1::KeySettings& settings = request.settings();
  const v1::Limits& limits = settings.limits();
  keys::Edit edit;
  if (!settings.label().empty()) edit.label = settings.label();
  if (!settings.pkcs11_id().empty()) edit.pkcs11_id = settings.pkcs11_id();
  if (const auto& chain = settings.certificate_chain(); !chain.empty()) {
    edit.chain.emplace(chain.begin(), chain.end());
  }
  if (!settings.allowed_operations().empty()) {
    edit.allowed = PUDICA_TRY(to_operations(settings.allowed_operations()));
  }
  if (limits.rate() != 0) edit.rate = limits.rate();
  if (limits.burst() != 0) edit.burst = limits.burst();
  if (limits.in_flight() != 0) edit.in_flight = limits.in_flight();
  if (limits.daily() != 0) edit.daily = limits.daily();
  keys::take_pkcs11_names(settings, edit);
  keys::NewKey key{request.id(), request.request_id(), std::move(edit)};
  const policy::Caller& caller = *call.attempt.caller;
  if (settings.session()) key.session = {caller.name(), caller.is_owner(), call.attempt.connection};
  return key;
}

// The first release's PKCS#11 module fails a whole search over one key of a type that it lacks. It
// is known by having no user-agent, which every gRPC library sends.
bool can_take(const Call& call, const Key& key) {
  return call.has_user_agent || !key.has_newer_type();
}

Result<> get_public_key(Call& call, const v1::GetKeyRequest& request, KeyResponse& response) {
  const keys::KeyPointer key =
      PUDICA_TRY(call.parts.keys.get(call.attempt, kUse | kRead, to_ref(request.key())));
  if (!can_take(call, *key)) {
    return Error{Category::kFailedPrecondition, "CLIENT_OUTDATED",
                 cat("key ", quote(key->id), " has the type ", key->public_key.type_name,
                     "; upgrade the PKCS#11 module, or have another client send a user-agent")};
  }
  describe_public(*key, *response.mutable_key());
  return {};
}

Result<> get_key(Call& call, const v1::GetKeyRequest& request, KeyResponse& response) {
  const keys::KeyPointer key =
      PUDICA_TRY(call.parts.keys.get(call.attempt, kRead, to_ref(request.key())));
  const policy::QuotaUse use = PUDICA_TRY(call.parts.keys.quota_use(call.attempt, *key));
  if (use.limits == keys::Limits{}) return respond(*key, response);
  v1::QuotaUse& out = *response.mutable_key()->mutable_quota_use();
  describe_limits(use.limits, *out.mutable_limits());
  out.set_used_today(use.used_today);
  out.set_day_end_time(use.day_end_time);
  out.set_burst_left(use.burst_left);
  out.set_in_flight(use.in_flight);
  return respond(*key, response);
}

Result<> find_keys(Call& call, const v1::FindKeysRequest& request, v1::FindKeysResponse& response) {
  response.set_by_label(request.has_pkcs11_label());
  const auto found =
      PUDICA_TRY(request.has_pkcs11_label()
                     ? call.parts.keys.find_by_label(call.attempt, request.pkcs11_label())
                     : call.parts.keys.find(call.attempt, request.pkcs11_id()));
  for (const keys::KeyPointer& key : found) {
    if (can_take(call, *key)) describe_public(*key, *response.add_keys());
  }
  return {};
}

Result<> list_keys(Call& call, const v1::ListKeysRequest& request, v1::ListKeysResponse& response) {
  const policy::Page page = PUDICA_TRY(call.parts.keys.list(
      call.attempt, request.page_token(), request.page_size(), request.session()));
  for (const Key& key : page.keys) {
    if (can_take(call, key)) describe_whole(key, *response.add_keys());
  }
  response.set_next_page_token(page.next_token);
  return {};
}

Result<> suggest_key_id(Call& call, const v1::SuggestKeyIdRequest& request,
                        v1::SuggestKeyIdResponse& response) {
  const policy::KeySuggestion suggestion =
      PUDICA_TRY(call.parts.keys.suggest(call.attempt, request.wish(), request.session()));
  response.set_id(suggestion.id);
  response.set_may_decrypt(suggestion.may_decrypt);
  return {};
}

Result<> create_key(Call& call, const v1::CreateKeyRequest& request, KeyResponse& response) {
  const keys::NewKey key = PUDICA_TRY(to_new_key(call, request));
  return respond(call.parts.keys.create(call.attempt, key, request.type(), call.deadline),
                 response);
}

Result<> get_import_key(Call& call, const v1::GetImportKeyRequest& /*request*/,
                        v1::GetImportKeyResponse& response) {
  const ImportOffer offer = PUDICA_TRY(call.parts.import_offers.current());
  response.set_public_key(offer.public_key);
  response.set_identity_key(offer.identity_key);
  response.set_identity_signature(offer.identity_signature);
  response.set_takes_bound_envelopes(offer.takes_bound_envelopes);
  response.set_allow_weak_keys(call.parts.keys.allows_weak_keys());
  return {};
}

Result<> import_key(Call& call, const v1::ImportKeyRequest& request, KeyResponse& response) {
  const keys::NewKey key = PUDICA_TRY(to_new_key(call, request));
  return respond(call.parts.keys.import(call.attempt, key, request.envelope()), response);
}

Result<> store_session_key(Call& call, const v1::StoreSessionKeyRequest& request,
                           KeyResponse& response) {
  const keys::NewKey key = PUDICA_TRY(to_new_key(call, request));
  return respond(call.parts.keys.store_copy(call.attempt, key, to_ref(request.key())), response);
}

Result<> update_key(Call& call, const v1::UpdateKeyRequest& request, KeyResponse& response) {
  keys::Edit edit;
  if (request.has_label()) edit.label = request.label();
  if (request.has_pkcs11_id()) edit.pkcs11_id = request.pkcs11_id();
  if (request.has_certificate_chain()) {
    const auto& chain = request.certificate_chain().certificates();
    edit.chain.emplace(chain.begin(), chain.end());
  }
  if (request.has_allowed_operations()) {
    edit.allowed = PUDICA_TRY(to_operations(request.allowed_operations().operations()));
  }
  if (request.has_rate()) edit.rate = request.rate();
  if (request.has_burst()) edit.burst = request.burst();
  if (request.has_in_flight()) edit.in_flight = request.in_flight();
  if (request.has_daily()) edit.daily = request.daily();
  keys::take_pkcs11_names(request, edit);
  return respond(
      call.parts.keys.update(call.attempt, to_ref(request.key()), edit, request.move_label()),
      response);
}

template <bool Disabled>
Result<> set_disabled(Call& call, const v1::ChangeKeyStateRequest& request, KeyResponse& response) {
  return respond(call.parts.keys.set_disabled(call.attempt, to_ref(request.key()), Disabled),
                 response);
}

Result<> delete_key(Call& call, const v1::DeleteKeyRequest& request, KeyResponse& response) {
  return respond(call.parts.keys.remove(call.attempt, to_ref(request.key()), request.now()),
                 response);
}

Result<> restore_key(Call& call, const v1::ChangeKeyStateRequest& request, KeyResponse& response) {
  return respond(call.parts.keys.restore(call.attempt, to_ref(request.key())), response);
}

Lane lane_of_creation(std::string_view bytes) {
  v1::CreateKeyRequest request;
  if (!parse(bytes, request).ok()) return Lane::kChanges;
  const Result<const KeyType*> type = key_type_named(request.type());
  return type.ok() && (*type)->algorithm.searches_primes ? Lane::kGeneration : Lane::kChanges;
}

}  // namespace

std::vector<Method> key_methods() {
  return {
      {"GetPublicKey", kUse | kRead, nullptr, Typed<get_public_key>::answer},
      {"FindKeys", kUse | kRead, nullptr, Typed<find_keys>::answer},
      {"GetKey", kRead, nullptr, Typed<get_key>::answer},
      {"ListKeys", kRead, nullptr, Typed<list_keys>::answer},
      {"GetImportKey", kManage, nullptr, Typed<get_import_key>::answer},
      {"CreateKey", kManage, nullptr, Typed<create_key>::answer, lane_of_creation},
      {"ImportKey", kManage, nullptr, Typed<import_key>::answer, lane_of_changes},
      {"UpdateKey", kManage | kAdmin, nullptr, Typed<update_key>::answer, lane_of_changes},
      {"DisableKey", kManage, nullptr, Typed<set_disabled<true>>::answer, lane_of_stops},
      {"EnableKey", kManage, nullptr, Typed<set_disabled<false>>::answer, lane_of_changes},
      {"DeleteKey", kManage, nullptr, Typed<delete_key>::answer, lane_of_changes},
      {"RestoreKey", kManage, nullptr, Typed<restore_key>::answer, lane_of_changes},
      {"SuggestKeyId", kManage, nullptr, Typed<suggest_key_id>::answer},
      {"StoreSessionKey", kManage, nullptr, Typed<store_session_key>::answer, lane_of_changes},
  };
}

}  // namespace pudica::api
