#include "keys/import_rules.h"

#include <algorithm>
#include <cmath>

#include "engine/record.h"
#include "shared/base/text.h"
#include "shared/envelope/envelope.h"
#include "signer/errors.h"

namespace pudica::keys {
namespace {

// For one private key. Older ones are forgotten, so that importing cannot grow the row for ever.
constexpr size_t kUsedEnvelopes = 64;
constexpr Operations kEveryOperation =
    bit(Operation::kSign) | bit(Operation::kDecrypt) | bit(Operation::kRaw);

Limits limits_in(const Terms& terms) {
  return {terms.rate, terms.burst, terms.in_flight, terms.daily};
}

// Zero is no limit.
template <typename Number>
Number stricter(Number one, Number other) {
  return one == 0 || other == 0 ? std::max(one, other) : std::min(one, other);
}

// The burst that is in force.
uint32_t burst_of(const Limits& limits) {
  if (limits.burst != 0 || !(limits.rate > 0)) return limits.burst;
  return static_cast<uint32_t>(std::min(std::ceil(limits.rate), double{UINT32_MAX}));
}

Limits stricter(const Limits& one, const Limits& other) {
  const bool sets_burst = one.burst != 0 || other.burst != 0;
  return {stricter(one.rate, other.rate), sets_burst ? stricter(burst_of(one), burst_of(other)) : 0,
          stricter(one.in_flight, other.in_flight), stricter(one.daily, other.daily)};
}

// `limits`, but for those that `stated` sets.
Limits overridden(const Limits& limits, const Limits& stated) {
  const auto either = [](auto first, auto second) { return first != 0 ? first : second; };
  return {either(stated.rate, limits.rate), either(stated.burst, limits.burst),
          either(stated.in_flight, limits.in_flight), either(stated.daily, limits.daily)};
}

std::string limits_row(const Key& key, std::string_view id) {
  return cat("limits/", fingerprint_of(key.public_key), "/", id);
}

Error beyond_terms(std::string_view what) {
  return {Category::kInvalidArgument, "ENVELOPE_TERMS",
          cat("the envelope is bound to ", what, "; import it so, or make another")};
}

Error needs_admin(std::string_view why) {
  return {Category::kPermissionDenied, "ACCESS_DENIED",
          cat(why, "; bringing the key back needs the role admin over its ID")};
}

Result<> inherit_limits(store::Store& store, const Arrival& arrival, Key& key,
                        std::vector<store::Change>& changes) {
  const std::string name = limits_row(key, key.id);
  const std::optional<store::Row> row = PUDICA_TRY(store.get(store::Kind::kSetting, name));
  if (!row) return {};
  const std::optional<Terms> kept = decode_terms(row->contents.value);
  if (!kept) return engine_error(PUDICA_BAD_KEY);
  if ((key.allowed & ~kept->allowed) != 0 && !arrival.by_admin) {
    return needs_admin("this key was not allowed to sign when it was destroyed");
  }
  key.limits = overridden(stricter(key.limits, limits_in(*kept)), arrival.stated);
  // A session key leaves nothing behind, so they must stay for the next one.
  if (!key.session_of) changes.push_back({store::Kind::kSetting, name, row->version, std::nullopt});
  return {};
}

Result<> use_up_envelope(store::Store& store, const Arrival& arrival, const Key& key,
                         std::vector<store::Change>& changes) {
  if (arrival.envelope.empty()) return {};
  const std::string name = "envelopes/" + fingerprint_of(key.public_key);
  const store::Row row = PUDICA_TRY(store.get(store::Kind::kSetting, name)).value_or(store::Row());
  if (row.contents.value.find(arrival.envelope) != std::string::npos) {
    return arrival.by_admin ? Result<>() : needs_admin("this envelope was imported before");
  }
  std::string used = arrival.envelope + row.contents.value;
  used.resize(std::min(used.size(), kUsedEnvelopes * PUDICA_IDENTIFIER_SIZE));
  changes.push_back({store::Kind::kSetting, name, row.version, store::Contents{std::move(used)}});
  return {};
}

}  // namespace

std::string fingerprint_of(const PublicKey& key) { return to_hex(sha256(key.der)); }

Result<NewKey> apply_terms(NewKey request, std::string_view envelope, bool by_admin) {
  const Result<EnvelopeParts> parts = split_envelope(envelope);
  if (!parts.ok()) return request;  // Factory::unwrap refuses it, once the request is authorised.
  Edit& settings = request.settings;
  const Limits stated{settings.rate.value_or(0), settings.burst.value_or(0),
                      settings.in_flight.value_or(0), settings.daily.value_or(0)};
  request.arrival = {std::string(parts->identifier), stated, by_admin};
  if (!parts->terms) return request;

  const Terms& terms = *parts->terms;
  const bool recovers = !terms.recovery.empty();
  if ((terms.allowed == 0 && !recovers) || (terms.allowed & ~kEveryOperation) != 0 ||
      !(terms.rate >= 0)) {
    return engine_error(PUDICA_BAD_ENVELOPE);
  }
  if (terms.id != request.id) return beyond_terms(cat("the ID ", quote(terms.id)));
  if (!settings.allowed) settings.allowed = terms.allowed;
  if ((*settings.allowed & ~terms.allowed) != 0) return beyond_terms("fewer operations");
  const Limits limits = stricter(stated, limits_in(terms));
  if (overridden(limits, stated) != limits) return beyond_terms("stricter limits");
  if (limits.rate != 0) settings.rate = limits.rate;
  if (limits.burst != 0) settings.burst = limits.burst;
  if (limits.in_flight != 0) settings.in_flight = limits.in_flight;
  if (limits.daily != 0) settings.daily = limits.daily;
  request.arrival.recovery = terms.recovery;
  if (recovers) request.arrival.stated = {};  // It lifts none of the limits that were kept.
  return request;
}

void keep_limits(const Key& key, std::vector<store::Change>& changes) {
  const Limits& limits = key.limits;
  const bool is_limited = limits != Limits() || (key.allowed & bit(Operation::kSign)) == 0;
  // A backup may be from a time when the key was allowed more than it is now.
  if (!is_limited && !key.public_key.type->algorithm.decrypts) return;
  const Terms kept{key.id, key.allowed, limits.rate, limits.burst, limits.in_flight, limits.daily};
  changes.push_back({store::Kind::kSetting, limits_row(key, key.id), std::nullopt,
                     store::Contents{encode_terms(kept)}});
}

Result<> tighten_recovered(store::Store& store, const Recovery& recovery, std::string_view id,
                           Key& key) {
  key.limits = stricter(key.limits, recovery.configured);
  const std::optional<store::Row> row =
      PUDICA_TRY(store.get(store::Kind::kSetting, limits_row(key, id)));
  if (!row) return {};
  const std::optional<Terms> kept = decode_terms(row->contents.value);
  if (!kept) return engine_error(PUDICA_BAD_KEY);
  key.allowed &= kept->allowed;
  key.limits = stricter(key.limits, limits_in(*kept));
  return {};
}

Result<> apply_history(store::Store& store, const NewKey& request, Key& key,
                       std::vector<store::Change>& changes) {
  if (key.provenance == Provenance::kEngine) return {};
  PUDICA_TRY(use_up_envelope(store, request.arrival, key, changes));
  return inherit_limits(store, request.arrival, key, changes);
}

}  // namespace pudica::keys
