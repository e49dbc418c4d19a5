#include "policy/key_manager.h"

#include <sstream>

#include "keys/checks.h"
#include "keys/import_rules.h"
#include "policy/lookup.h"
#include "shared/base/log.h"
#include "shared/base/text.h"
#include "shared/key_types/table.h"

namespace pudica::policy {
namespace {

using keys::Edit;
using keys::Key;
using keys::KeyPointer;
using keys::KeyRef;
using keys::NewKey;

constexpr size_t kDefaultPageSize = 100;
constexpr size_t kMaxPageSize = 1000;
constexpr size_t kMaxFound = 100;
// Keys are read this many at a time, and a reply ends once its chains are this long. Together they
// keep a reply below the 4 MiB that gRPC's clients accept.
constexpr size_t kKeysAtOnce = 25;
constexpr size_t kPageChainBytes = size_t{1} << 20;

size_t chain_bytes_of(const Key& key) {
  size_t bytes = 0;
  for (const std::string& certificate : key.chain) bytes += certificate.size();
  return bytes;
}

keys::Lifecycle::MayTake managed_by(const Caller& caller) {
  return [&caller](std::string_view id) { return caller.may(kManage, id); };
}

std::string describe(const Edit& edit) {
  std::ostringstream out;
  if (edit.label) out << " label=" << quote(*edit.label);
  if (edit.pkcs11_id) out << " pkcs11_id=" << to_hex(*edit.pkcs11_id);
  if (edit.chain) out << " certificates=" << edit.chain->size();
  if (edit.allowed) {
    std::vector<std::string> names;
    if ((*edit.allowed & bit(keys::Operation::kSign)) != 0) names.emplace_back("sign");
    if ((*edit.allowed & bit(keys::Operation::kDecrypt)) != 0) names.emplace_back("decrypt");
    if ((*edit.allowed & bit(keys::Operation::kRaw)) != 0) names.emplace_back("raw");
    out << " allow=" << join(names, ",");
  }
  if (edit.rate) out << " rate=" << *edit.rate;
  if (edit.burst) out << " burst=" << *edit.burst;
  if (edit.in_flight) out << " in_flight=" << *edit.in_flight;
  if (edit.daily) out << " daily=" << *edit.daily;
  return out.str();
}

// Labels are shared by everyone, so taking one needs the same right as taking that ID.
Result<> authorize_label(const Caller& caller, const Edit& edit) {
  return edit.label ? caller.require(kManage, *edit.label) : Result<>();
}

// The commit can have landed although its anchor, or a shared store's answer, did not.
bool may_have_taken_effect(const Error& error) {
  return error.category == Category::kUnavailable &&
         (error.reason == "ANCHOR_FAILED" || error.reason.starts_with("STORE_"));
}

}  // namespace

Result<KeyPointer> KeyManager::get(Attempt& attempt, Roles roles, const KeyRef& ref) {
  PUDICA_TRY(quotas_.charge_read(attempt));
  return look_up(catalog_, attempt, roles, ref);
}

Result<std::vector<KeyPointer>> KeyManager::find(Attempt& attempt, std::string_view pkcs11_id) {
  PUDICA_TRY(quotas_.charge_read(attempt));
  if (pkcs11_id.size() > keys::kMaxPkcs11IdSize) return std::vector<KeyPointer>();
  const auto visible = [&](std::string_view id) { return attempt.caller->may(kUse | kRead, id); };
  std::vector<KeyPointer> found;
  size_t chain_bytes = 0;
  PUDICA_TRY(catalog_.by_pkcs11_id(pkcs11_id, visible, [&](const KeyPointer& key) {
    if (!found.empty() && key->pkcs11_claim != found.front()->pkcs11_claim) return false;
    found.push_back(key);
    chain_bytes += chain_bytes_of(*key);
    return found.size() < kMaxFound && chain_bytes <= kPageChainBytes;
  }));
  return found;
}

Result<Page> KeyManager::list(Attempt& attempt, const std::string& token, size_t size) {
  if (!token.empty() && !keys::check_id(token).ok()) {
    return Error{Category::kInvalidArgument, "BAD_PARAMETERS",
                 "that is no page token; pass the last page's next_page_token"};
  }
  PUDICA_TRY(quotas_.charge_read(attempt));
  size = size == 0 ? kDefaultPageSize : std::min(size, kMaxPageSize);
  Page page;
  std::string after = token;
  size_t chain_bytes = 0;
  for (const Pattern& range : attempt.caller->ranges(kRead)) {
    for (bool more = true; more;) {
      const size_t wanted = range.open ? std::min(size + 1 - page.keys.size(), kKeysAtOnce) : 1;
      std::vector<Key> found = PUDICA_TRY(catalog_.list(range.stem, after, wanted));
      more = range.open && found.size() == wanted;
      for (Key& key : found) {
        if (!range.matches(key.id)) break;
        if (page.keys.size() == size || chain_bytes > kPageChainBytes) {
          page.next_token = after;
          return page;
        }
        after = key.id;
        chain_bytes += chain_bytes_of(key);
        page.keys.push_back(std::move(key));
      }
    }
  }
  return page;
}

// The key that the same request made before, or null if a new one is to be made.
Result<KeyPointer> KeyManager::admit_new(Attempt& attempt, const NewKey& request) {
  const Edit& settings = request.settings;
  PUDICA_TRY(authorize_id(attempt, kManage, request.id));
  PUDICA_TRY(keys::check_new_key(request));
  PUDICA_TRY(authorize_label(*attempt.caller, settings));
  if (settings.sets_limits() ||
      (settings.allowed.value_or(0) & ~bit(keys::Operation::kSign)) != 0) {
    PUDICA_TRY(attempt.caller->require(kAdmin, request.id));
  }
  KeyPointer earlier = PUDICA_TRY(lifecycle_.find_earlier(request));
  if (earlier) {
    attempt.concerns(*earlier);
  } else {
    PUDICA_TRY(audit_.admit_management(attempt.caller->name()));
    PUDICA_TRY(quotas_.charge_creation(attempt));
  }
  return earlier;
}

Result<Key> KeyManager::add(Attempt& attempt, const NewKey& request, std::string record,
                            keys::Provenance provenance) {
  const PublicKey half = PUDICA_TRY(public_key_of_record(record));
  const std::string detail =
      cat("type=", half.type_name, " public_key_sha256=", to_hex(sha256(half.der)),
          describe(request.settings));
  // A copy under another ID is free of the first one's limits, which only an admin may lift.
  const auto may_take_key = [&](std::string_view first_id) {
    const Caller& caller = *attempt.caller;
    return first_id == request.id ||
           (caller.may(kManage, first_id) && caller.may(kAdmin, first_id));
  };
  return audited(attempt,
                 lifecycle_.add(request, std::move(record), provenance, unix_seconds(),
                                may_take_key, managed_by(*attempt.caller)),
                 detail);
}

Result<Key> KeyManager::create(Attempt& attempt, const NewKey& request, std::string_view type_name,
                               const Deadline& deadline) {
  const KeyType& type = *PUDICA_TRY(key_type_named(type_name));
  if (request.settings.chain) {
    return Error{Category::kInvalidArgument, "BAD_CHAIN",
                 "a key that is yet to be made has no certificate; set the chain afterwards"};
  }
  if (const KeyPointer earlier = PUDICA_TRY(admit_new(attempt, request))) {
    if (earlier->public_key.type_name != type.name) return keys::already_exists(request.id);
    return *earlier;
  }
  std::string record = PUDICA_TRY(factory_.generate(type, request.id, deadline));
  return add(attempt, request, std::move(record), keys::Provenance::kEngine);
}

Result<Key> KeyManager::import(Attempt& attempt, const NewKey& asked, std::string_view envelope) {
  PUDICA_TRY(authorize_id(attempt, kManage, asked.id));
  const NewKey request =
      PUDICA_TRY(keys::apply_terms(asked, envelope, attempt.caller->may(kAdmin, asked.id)));
  const KeyPointer earlier = PUDICA_TRY(admit_new(attempt, request));
  if (earlier) PUDICA_TRY(quotas_.charge_creation(attempt));  // A repeat costs as much.
  std::string record = PUDICA_TRY(factory_.unwrap(envelope));
  const PublicKey offered = PUDICA_TRY(public_key_of_record(record));
  Result<Key> key =
      earlier ? *earlier : add(attempt, request, std::move(record), keys::Provenance::kImported);
  if (key.ok() && key->public_key.der != offered.der) return keys::already_exists(request.id);
  return key;
}

// The ID and uid of the key that was authorised, so that no other can take its place meanwhile.
// It charges for the change.
Result<KeyRef> KeyManager::pin(Attempt& attempt, Roles roles, const KeyRef& ref) {
  const KeyPointer key = PUDICA_TRY(look_up(catalog_, attempt, roles, ref));
  PUDICA_TRY(quotas_.charge_change(attempt));
  return KeyRef{.name = key->id, .uid = key->uid};
}

Result<Key> KeyManager::update(Attempt& attempt, const KeyRef& ref, const Edit& edit,
                               bool move_label) {
  const Caller& caller = *attempt.caller;
  const KeyRef key = PUDICA_TRY(pin(attempt, kManage | kAdmin, ref));
  PUDICA_TRY(keys::check_edit(edit));
  if (edit.label || edit.pkcs11_id || edit.chain) PUDICA_TRY(caller.require(kManage, key.name));
  if (edit.allowed || edit.sets_limits()) PUDICA_TRY(caller.require(kAdmin, key.name));
  PUDICA_TRY(authorize_label(caller, edit));
  PUDICA_TRY(audit_.admit_management(caller.name()));

  std::string detail = describe(edit);
  const auto may_take_label = [&](std::string_view holder) {
    detail = cat(describe(edit), " label_taken_from=", holder);
    return move_label && caller.may(kManage, holder);
  };
  Result<Key> updated = lifecycle_.update(key, edit, may_take_label, managed_by(caller));
  return audited(attempt, std::move(updated), detail.empty() ? detail : detail.substr(1));
}

Result<Key> KeyManager::set_disabled(Attempt& attempt, const KeyRef& ref, bool disabled) {
  const KeyPointer key = PUDICA_TRY(look_up(catalog_, attempt, kManage, ref));
  // No quota may hinder a call that stops a key.
  if (!disabled || key->disabled || key->destroy_time != 0)
    PUDICA_TRY(quotas_.charge_change(attempt));
  if (!disabled) PUDICA_TRY(audit_.admit_management(attempt.caller->name()));
  Result<Key> changed = lifecycle_.set_disabled({.name = key->id, .uid = key->uid}, disabled);
  if (disabled && key->disabled) return audited_repeat(attempt, std::move(changed));
  return audited(attempt, std::move(changed), "");
}

Result<Key> KeyManager::remove(Attempt& attempt, const KeyRef& ref, bool now) {
  KeyRef key = ref;
  bool deleted_already = false;
  if (now && !ref.by_label) {
    PUDICA_TRY(authorize_id(attempt, kManage, ref.name));  // The key may be too damaged to read.
  } else {
    const KeyPointer found = PUDICA_TRY(look_up(catalog_, attempt, kManage, ref));
    key = {.name = found->id, .uid = found->uid};
    deleted_already = found->destroy_time != 0;
  }
  if (now) return audited(attempt, lifecycle_.destroy(key), "now");
  if (deleted_already) PUDICA_TRY(quotas_.charge_change(attempt));
  Result<Key> changed = lifecycle_.schedule_destruction(key, unix_seconds());
  if (deleted_already) return audited_repeat(attempt, std::move(changed));
  return audited(attempt, std::move(changed), "");
}

Result<Key> KeyManager::restore(Attempt& attempt, const KeyRef& ref) {
  const KeyRef key = PUDICA_TRY(pin(attempt, kManage, ref));
  PUDICA_TRY(audit_.admit_management(attempt.caller->name()));
  return audited(attempt, lifecycle_.restore(key), "");
}

Result<> KeyManager::destroy_expired(Clock::time_point now) {
  PUDICA_TRY(audit_.writable());
  const auto destructions = PUDICA_TRY(lifecycle_.destroy_expired(now));
  for (const auto& [key, outcome] : destructions) {
    audit::Event event{
        .action = "destroy", .key = key.id, .key_uid = key.uid, .detail = "grace period over"};
    if (!outcome.ok()) event.outcome = outcome.error().reason;
    if (outcome.ok() || may_have_taken_effect(outcome.error())) record(event);
    PUDICA_TRY(outcome);
  }
  return {};
}

Result<Key> KeyManager::audited(Attempt& attempt, Result<Key> changed, std::string_view detail) {
  if (!changed.ok() && !may_have_taken_effect(changed.error())) return changed;
  if (changed.ok()) attempt.concerns(*changed);
  audit::Event event = CallRecorder::event_of(attempt);
  event.detail = detail;
  if (!changed.ok()) event.outcome = changed.error().reason;
  record(event);
  return changed;
}

// Nothing keeps anyone from stopping a key, so stopping it again must not use up the audit log's
// reserve or history.
Result<Key> KeyManager::audited_repeat(Attempt& attempt, Result<Key> unchanged) {
  if (!audit_.admit_management(attempt.caller->name()).ok()) return unchanged;
  return audited(attempt, std::move(unchanged), "");
}

// The change has been made, so its caller is told so. The log keeps the record until it recovers.
void KeyManager::record(const audit::Event& event) {
  if (const Result<> logged = audit_.record_management(event); !logged.ok()) {
    log_warning(cat(event.action, " of ", quote(event.key),
                    " is not in the audit log yet: ", logged.error().message));
  }
}

}  // namespace pudica::policy
