#include "policy/key_manager.h"

#include <sstream>

#include "keys/checks.h"
#include "keys/import_rules.h"
#include "keys/recovered.h"
#include "policy/audited.h"
#include "policy/lookup.h"
#include "policy/naming.h"
#include "shared/base/text.h"
#include "shared/key_types/table.h"

namespace pudica::policy {
namespace {

using keys::Consent;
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

// The answer to a search.
struct Found {
  // False once there is no room for more.
  bool add(const KeyPointer& key) {
    keys.push_back(key);
    chain_bytes += chain_bytes_of(*key);
    return has_room();
  }

  [[nodiscard]] bool has_room() const {
    return keys.size() < kMaxFound && chain_bytes <= kPageChainBytes;
  }

  std::vector<KeyPointer> keys;
  size_t chain_bytes = 0;
};

keys::MayTake visible_to(const Caller& caller) {
  return [&caller](std::string_view id) { return caller.may(kUse | kRead, id); };
}

bool is_deleted(const KeyPointer& key) { return key->destroy_time != 0; }

std::string describe(std::string_view object, const std::optional<keys::Pkcs11Names>& names) {
  if (!names) return "";
  return cat(names->label ? cat(" ", object, "_label=", quote(*names->label)) : "",
             names->id ? cat(" ", object, "_id=", to_hex(*names->id)) : "");
}

std::string describe(const Edit& edit) {
  std::ostringstream out;
  if (edit.label) out << " label=" << quote(*edit.label);
  if (edit.pkcs11_id) out << " pkcs11_id=" << to_hex(*edit.pkcs11_id);
  if (edit.pkcs11_label) out << " pkcs11_label=" << quote(*edit.pkcs11_label);
  out << describe("public_key", edit.public_key_names)
      << describe("certificate", edit.certificate_names);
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

// A recovered key may have less than was asked for, so this tells what it has.
std::string describe_recovered(const Key& key, Edit settings) {
  settings.allowed = key.allowed;
  settings.rate = key.limits.rate;
  settings.burst = key.limits.burst;
  settings.in_flight = key.limits.in_flight;
  settings.daily = key.limits.daily;
  return cat(describe(settings), key.disabled ? " disabled" : "");
}

// Labels are shared by everyone, so taking one needs the same right as taking that ID.
Result<> authorize_label(const Caller& caller, const Edit& edit) {
  return edit.label ? caller.require(kManage, *edit.label) : Result<>();
}

}  // namespace

Result<KeyPointer> KeyManager::get(Attempt& attempt, Roles roles, const KeyRef& ref) {
  PUDICA_TRY(quotas_.charge_read(attempt));
  return look_up(catalog_, attempt, roles, ref);
}

Result<std::vector<KeyPointer>> KeyManager::find(Attempt& attempt, const std::string& pkcs11_id) {
  PUDICA_TRY(quotas_.charge_read(attempt));
  const keys::MayTake visible = visible_to(*attempt.caller);
  Found found;
  if (pkcs11_id.size() <= keys::kMaxPkcs11IdSize) {
    PUDICA_TRY(catalog_.by_pkcs11_id(pkcs11_id, visible, [&](const KeyPointer& key) {
      return (found.keys.empty() || key->pkcs11_claim == found.keys[0]->pkcs11_claim) &&
             found.add(key);
    }));
  }
  // Other IDs have no claims, so they must not come beside a key that has one.
  if (std::ranges::all_of(found.keys, is_deleted)) {
    PUDICA_TRY(catalog_.by_other_pkcs11_id(pkcs11_id, visible, [&](const KeyPointer& key) {
      return is_deleted(key) || found.add(key);
    }));
  }
  return found.keys;
}

Result<std::vector<KeyPointer>> KeyManager::find_by_label(Attempt& attempt,
                                                          const std::string& label) {
  PUDICA_TRY(quotas_.charge_read(attempt));
  const keys::MayTake visible = visible_to(*attempt.caller);
  Found found;
  std::string holder;
  if (keys::check_label(label).ok()) {
    Attempt lookup = attempt;
    const Result<KeyPointer> key = look_up(catalog_, lookup, kUse | kRead, {label, true});
    if (key.ok()) {
      holder = (*key)->id;
      found.add(*key);
    } else if (key.error().category != Category::kNotFound &&
               key.error().category != Category::kPermissionDenied) {
      return key.error();
    }
  }
  // A key that has the label by right hides those that yield, even while it is out of use.
  bool is_held_by_right = !holder.empty();
  Found yielding;
  PUDICA_TRY(catalog_.by_other_label(label, visible, [&](const KeyPointer& key) {
    if (key->id == holder) return true;
    if (key->yielding_labels.contains(label)) {
      if (!is_deleted(key) && yielding.has_room()) yielding.add(key);
      return true;
    }
    is_held_by_right = true;
    return is_deleted(key) || found.add(key);
  }));
  return is_held_by_right ? found.keys : yielding.keys;
}

Result<KeySuggestion> KeyManager::suggest(Attempt& attempt, std::string_view wish,
                                          bool for_session) {
  PUDICA_TRY(quotas_.charge_read(attempt));
  std::string id = PUDICA_TRY(free_key_id(catalog_, *attempt.caller, wish, for_session));
  const bool may_decrypt = !options_.new_keys_only_sign && attempt.caller->may(kAdmin, id);
  return KeySuggestion{std::move(id), may_decrypt};
}

Result<Page> KeyManager::list(Attempt& attempt, const std::string& token, size_t size,
                              bool session) {
  if (!token.empty() && !keys::check_id(token).ok()) return bad_page_token();
  PUDICA_TRY(quotas_.charge_read(attempt));
  size = size == 0 ? kDefaultPageSize : std::min(size, kMaxPageSize);
  Page page;
  std::string after = token;
  size_t chain_bytes = 0;
  for (const Pattern& range : attempt.caller->ranges(kRead)) {
    for (bool more = true; more;) {
      const size_t wanted = range.open ? std::min(size + 1 - page.keys.size(), kKeysAtOnce) : 1;
      std::vector<Key> found = session ? catalog_.session_keys().list(range.stem, after, wanted)
                                       : PUDICA_TRY(catalog_.list(range.stem, after, wanted));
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
  const bool does_more = (settings.allowed.value_or(0) & ~bit(keys::Operation::kSign)) != 0;
  if (settings.sets_limits() || does_more) PUDICA_TRY(attempt.caller->require(kAdmin, request.id));
  if (does_more && options_.new_keys_only_sign) {
    return Error{Category::kPermissionDenied, "ACCESS_DENIED",
                 "the daemon's config has new_keys_only_sign; make the key, and then allow it more "
                 "with `pudica key update --allow`"};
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
  const std::string which =
      cat("type=", half.type_name, " public_key_sha256=", keys::fingerprint_of(half));
  const std::string detail =
      cat(which, describe(request.settings), request.session ? " session" : "",
          request.source ? cat(" source=", request.source->id, " source_uid=", request.source->uid)
                         : "");
  if (provenance != keys::Provenance::kEngine || request.source) {
    PUDICA_TRY(approvals_.check_arrival(request, half));
  }
  // A copy under another ID is free of the first one's limits, which only an admin may lift.
  bool was_guarded = false;
  const auto may_take_key = [&](std::string_view first_id) {
    if (first_id == request.id) return true;
    const Caller& caller = *attempt.caller;
    // A recovery makes no second copy, and keeps the limits.
    was_guarded = request.recovery ? approvals_.sheds_a_rule(first_id, request.id)
                                   : approvals_.is_guarded_id(first_id);
    return !was_guarded && caller.may(kManage, first_id) && caller.may(kAdmin, first_id);
  };
  Result<Key> added = approved(attempt, [&](const Consent& consent) {
    return lifecycle_.add(request, std::move(record), provenance, unix_seconds(), may_take_key,
                          managed_by(*attempt.caller), consent);
  });
  if (was_guarded) return key_guarded();
  if (!request.recovery) return audited(attempt, std::move(added), detail);
  if (added.ok()) attempt.concerns(*added);
  Attempt recovery = attempt;
  recovery.method = "recover";
  const std::string known =
      added.ok() ? which + describe_recovered(*added, request.settings) : detail;
  record_change(audit_, recovery, added,
                cat(known, " unverified: ", request.recovery->description));
  return added;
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
  NewKey request =
      PUDICA_TRY(keys::apply_terms(asked, envelope, attempt.caller->may(kAdmin, asked.id)));
  if (!request.arrival.recovery.empty()) PUDICA_TRY(keys::apply_recovery(request));
  if (request.recovery && request.recovery->id != request.id) {
    request.recovery->configured = attempt.caller->limits_of({.id = request.recovery->id});
  }
  const KeyPointer earlier = PUDICA_TRY(admit_new(attempt, request));
  if (earlier) PUDICA_TRY(quotas_.charge_creation(attempt));  // A repeat costs as much.
  std::string record = PUDICA_TRY(factory_.unwrap(envelope));
  const PublicKey offered = PUDICA_TRY(public_key_of_record(record));
  Result<Key> key =
      earlier ? *earlier : add(attempt, request, std::move(record), keys::Provenance::kImported);
  if (key.ok() && key->public_key.der != offered.der) return keys::already_exists(request.id);
  return key;
}

Result<Key> KeyManager::store_copy(Attempt& attempt, NewKey request, const KeyRef& session_key) {
  const KeyPointer source = PUDICA_TRY(look_up(catalog_, attempt, kManage, session_key));
  if (source->session_of != attempt.caller->name() || request.session) {
    return Error{Category::kInvalidArgument, "BAD_PARAMETERS",
                 "only a session key can be copied, only into the store, and only by its maker"};
  }
  // A copy must be no way round the key's limits, or round an envelope that was for a stored key.
  const keys::Operations allowed = request.settings.allowed.value_or(bit(keys::Operation::kSign));
  if (source->limits != keys::Limits() || (allowed & ~source->allowed) != 0 ||
      (source->provenance != keys::Provenance::kEngine && !is_session_key_id(source->id))) {
    PUDICA_TRY(attempt.caller->require(kAdmin, source->id));
  }
  attempt.key_uid.clear();
  const KeyPointer earlier = PUDICA_TRY(admit_new(attempt, request));
  if (earlier) {
    if (earlier->public_key.der != source->public_key.der) return keys::already_exists(request.id);
    catalog_.session_keys().follow(*earlier);  // Its commit may have seemed to fail.
    return *earlier;
  }
  // Even under the same ID, a second copy would shed the limits that the first was given.
  if (source->stored_as) PUDICA_TRY(attempt.caller->require(kAdmin, source->stored_as->name));
  request.source = source;
  return add(attempt, request, source->sealed->record, source->provenance);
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
  if (edit.sets_names_or_chain()) PUDICA_TRY(caller.require(kManage, key.name));
  if (edit.allowed || edit.sets_limits()) PUDICA_TRY(caller.require(kAdmin, key.name));
  PUDICA_TRY(authorize_label(caller, edit));
  PUDICA_TRY(audit_.admit_management(caller.name()));

  std::string detail = describe(edit);
  const auto may_take_label = [&](std::string_view holder) {
    detail = cat(describe(edit), " label_taken_from=", holder);
    return move_label && caller.may(kManage, holder);
  };
  Result<Key> updated = approved(attempt, [&](const Consent& consent) {
    return lifecycle_.update(key, edit, may_take_label, managed_by(caller), consent);
  });
  return audited(attempt, std::move(updated), detail.empty() ? detail : detail.substr(1));
}

Result<Key> KeyManager::set_disabled(Attempt& attempt, const KeyRef& ref, bool disabled) {
  const KeyPointer key = PUDICA_TRY(look_up(catalog_, attempt, kManage, ref));
  // No quota may hinder a call that stops a key.
  if (!disabled || key->disabled || key->destroy_time != 0)
    PUDICA_TRY(quotas_.charge_change(attempt));
  if (!disabled) PUDICA_TRY(audit_.admit_management(attempt.caller->name()));
  const Change change = [&](const Consent& consent) {
    return lifecycle_.set_disabled({.name = key->id, .uid = key->uid}, disabled, consent);
  };
  Result<Key> changed = disabled ? change({}) : approved(attempt, change);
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
    now = now || found->session_of;
  }
  if (deleted_already && !now) PUDICA_TRY(quotas_.charge_change(attempt));
  Result<Key> changed = approved(attempt, [&](const Consent& consent) {
    return now ? lifecycle_.destroy(key, consent)
               : lifecycle_.schedule_destruction(key, unix_seconds(), consent);
  });
  if (now) return audited(attempt, std::move(changed), "now");
  if (deleted_already) return audited_repeat(attempt, std::move(changed));
  return audited(attempt, std::move(changed), "");
}

Result<Key> KeyManager::restore(Attempt& attempt, const KeyRef& ref) {
  const KeyRef key = PUDICA_TRY(pin(attempt, kManage, ref));
  PUDICA_TRY(audit_.admit_management(attempt.caller->name()));
  const Change change = [&](const Consent& consent) { return lifecycle_.restore(key, consent); };
  return audited(attempt, approved(attempt, change), "");
}

Result<> KeyManager::destroy_expired(Clock::time_point now) {
  PUDICA_TRY(audit_.writable());
  const auto destructions = PUDICA_TRY(lifecycle_.destroy_expired(now));
  for (const auto& [key, outcome] : destructions) {
    audit::Event event{
        .action = "destroy", .key = key.id, .key_uid = key.uid, .detail = "grace period over"};
    if (!outcome.ok()) event.outcome = outcome.error().reason;
    if (outcome.ok() || may_have_taken_effect(outcome.error())) record_change(audit_, event);
    PUDICA_TRY(outcome);
  }
  return {};
}

void KeyManager::expire_session_keys(Clock::time_point now) {
  for (const auto& [key, cause] :
       catalog_.session_keys().expire(now, options_.session_idle_limit)) {
    record_change(audit_,
                  {.action = "destroy", .key = key->id, .key_uid = key->uid, .detail = cause});
  }
}

// Makes a change, and notes the approval that it spent. If it spent one to take another key's
// label, that key gets a record of its own.
Result<Key> KeyManager::approved(Attempt& attempt, const Change& change) {
  ApprovalGate::Spent spent;
  Result<Key> changed = change(PUDICA_TRY(approvals_.consent_for(*attempt.caller, spent)));
  if (!changed.ok() && !may_have_taken_effect(changed.error())) return changed;
  for (const auto& [id, spending] : spent) {
    if (id == attempt.key) {
      attempt.approval = spending.approval;
      continue;
    }
    const Attempt loss{.method = attempt.method,
                       .caller = attempt.caller,
                       .key = id,
                       .key_uid = spending.key_uid,
                       .approval = spending.approval};
    record_change(audit_, loss, changed, cat("label_given_to=", attempt.key));
  }
  if (!spent.empty()) static_cast<void>(approvals_.book().read());  // For the status.
  return changed;
}

Result<Key> KeyManager::audited(Attempt& attempt, Result<Key> changed, std::string_view detail) {
  if (changed.ok()) attempt.concerns(*changed);
  record_change(audit_, attempt, changed, detail);
  return changed;
}

// Nothing keeps anyone from stopping a key, so stopping it again must not use up the audit log's
// reserve or history.
Result<Key> KeyManager::audited_repeat(Attempt& attempt, Result<Key> unchanged) {
  if (!audit_.admit_management(attempt.caller->name()).ok()) return unchanged;
  return audited(attempt, std::move(unchanged), "");
}

}  // namespace pudica::policy
