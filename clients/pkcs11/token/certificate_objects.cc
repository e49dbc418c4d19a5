#include "pkcs11/token/certificate_objects.h"

#include <algorithm>

#include "pkcs11/rpc/log.h"
#include "pkcs11/token/certificate.h"
#include "pkcs11/token/chains.h"

namespace pudica::pkcs11 {
namespace {

Result<Chains> look_around(const Change& change, const OptionalNames& names = {}) {
  Catalog::Keys keys = PUDICA_TRY(change.keys_near(names));
  return Chains{change.catalog.ties(), std::move(keys),
                PUDICA_TRY(change.catalog.fetch_certificates())};
}

bool is_too_new(const Error& error) { return error.category == Category::kUnimplemented; }

bool is_denied(const Error& error) { return error.category == Category::kPermissionDenied; }

// Errors are the daemon's own. An ID that is taken gives way.
Result<Object> store(const Change& change, CertificateRecord record) {
  const std::string fresh_id = to_hex(random_bytes(16));
  if (record.id.empty()) record.id = fresh_id;
  Result<CertificateRecord> stored = change.service.create_certificate(record);
  if (!stored.ok() && stored.error().category == Category::kAlreadyExists) {
    record.id = fresh_id;
    stored = change.service.create_certificate(record);
  }
  return Object::of_certificate(PUDICA_TRY(std::move(stored)));
}

// For one that the program itself asks for. Its owner is only a wish.
Result<Object> store_as_written(const Change& change, CertificateRecord record) {
  Result<Object> stored = store(change, record);
  if (!stored.ok() && is_denied(stored.error()) && !record.owner.empty()) {
    record.owner.clear();
    stored = store(change, std::move(record));
  }
  if (stored.ok()) change.catalog.ties().note_written(*stored);
  return stored;
}

// Stores a certificate of a chain by itself, as the same object. Errors are the daemon's own.
Result<> set_apart(const Change& change, const Object& object, std::string_view owner) {
  CertificateRecord record = object.as_record();
  record.owner = owner;
  change.catalog.move_handle(object, PUDICA_TRY(store(change, std::move(record))));
  return {};
}

// Before a chain is cut: the issuers from `first` on must not vanish with it. A caller who may not
// store them for the key cannot cut its chain either.
Result<> keep_issuers(const Change& change, Chains& chains, const KeyRecord& key, size_t first) {
  for (size_t i = first; i < key.chain.size(); ++i) {
    const std::string& der = key.chain[i];
    if (chains.is_stored(der) || chains.keys_with_issuer(der).size() > 1) continue;
    const Result<> kept = set_apart(change, Object::of_issuer(der), key.id);
    if (!kept.ok() && !is_too_new(kept.error()) && !is_denied(kept.error())) {
      return explain_change(kept.error());
    }
  }
  return {};
}

// For a chain that changes because another object does. The caller may see keys that it cannot
// manage.
Result<> follow(const Change& change, const KeyRecord& key, Chain chain) {
  const Result<SharedKey> changed =
      change.note(change.service.update(key, {.chain = std::move(chain)}));
  return changed.ok() || is_prohibited(changed.error()) ? Result<>() : changed.error();
}

// Continues the chains that programs wrote and that end where this issuer begins, or if there are
// none, the first other such chain. Returns whether there was any.
Result<bool> continue_chains(const Change& change, Chains& chains, const std::string& issuer) {
  Catalog::Keys waiting;
  std::ranges::copy_if(chains.keys, std::back_inserter(waiting), [&](const SharedKey& key) {
    const Chain& chain = key->record.chain;
    return !chain.empty() && std::ranges::count(chain, issuer) == 0 && issued(issuer, chain.back());
  });
  const auto others = std::ranges::stable_partition(
      waiting, [](const SharedKey& key) { return key->record.certificate_names.has_value(); });
  waiting.resize(std::max(waiting.size() - others.size(), std::min<size_t>(waiting.size(), 1)));
  chains.stored.insert(chains.stored.begin(), {.der = issuer});
  for (const SharedKey& key : waiting) {
    chains.stored.front().owner = key->record.id;  // The program itself offers it.
    PUDICA_TRY(follow(change, key->record, chains.continued(key->record, key->record.chain)));
  }
  return !waiting.empty();
}

// For settings that have a chain.
Result<Object> set_leaf(const Change& change, const KeyRecord& key, const KeySettings& settings) {
  const SharedKey changed = PUDICA_TRY(change.note(change.service.update(key, settings)));
  if (changed->record.chain.empty()) {
    return Error{Category::kInternal, "BAD_ANSWER", cat("key ", quote(key.id), " has no chain")};
  }
  return Object::of_key(Kind::kLeaf, changed);
}

// Makes a stored certificate the first of the key's chain, as the same object.
Result<> promote(const Change& change, const Chains& chains, const KeyRecord& key,
                 const CertificateRecord& record) {
  const Object leaf =
      PUDICA_TRY(set_leaf(change, key,
                          {.chain = chains.renewed(key, record.der),
                           .certificate_names = OptionalNames{record.label, record.pkcs11_id}}));
  change.catalog.move_handle(Object::of_certificate(record), leaf);
  return explained(change.service.remove_certificate(record));
}

// A key that came with no label has its ID for one: any prefix, "pkcs11-" and eight hex digits.
bool is_unnamed(const KeyRecord& key) {
  constexpr size_t kDigits = 8;
  const std::string_view id = key.id;
  if (key.label != id || id.size() < kDigits) return false;
  const size_t digits = id.size() - kDigits;
  return id.substr(0, digits).ends_with("pkcs11-") &&
         id.find_first_not_of("0123456789abcdef", digits) == std::string_view::npos;
}

// nullopt if the certificate is one more for the key, and the one that it has stays its own.
Result<std::optional<Object>> write_leaf(const Change& change, const Chains& chains,
                                         const SharedKey& key, const std::string& der,
                                         const OptionalNames& names) {
  const KeyRecord& record = key->record;
  const Object present =
      Object::of_key(record.chain.empty() ? Kind::kPrivateKey : Kind::kLeaf, key);
  // Programs find such a certificate by its key's names, so its successor must have them too.
  const bool renews = present.kind == Kind::kLeaf && der != present.der &&
                      record.certificate_names.value_or(OptionalNames()).empty();
  const std::string label = renews ? present.label : names.label.value_or(present.label);
  const std::string id = renews ? present.id : names.id.value_or(present.id);
  const bool replaces = present.kind == Kind::kLeaf && label == present.label && id == present.id;
  if (present.kind == Kind::kLeaf && !replaces) {
    const bool is_further_off = present.id == record.pkcs11_id && id != record.pkcs11_id;
    if (der == present.der || chains.is_stored_for(record, der) || is_further_off)
      return std::optional<Object>();
    PUDICA_TRY(explained(set_apart(change, present, record.id)));
  }
  KeySettings settings{.chain = chains.renewed(record, der),
                       .certificate_names = renews ? OptionalNames() : OptionalNames{label, id}};
  if (is_unnamed(record)) settings.names.label = names.label;  // Java labels the certificate alone.
  const Object leaf = PUDICA_TRY(set_leaf(change, record, settings));
  if (replaces) change.catalog.note_replaced(present);
  chains.ties.note_written(leaf);
  if (names.label.value_or(leaf.label) != leaf.label || names.id.value_or(leaf.id) != leaf.id) {
    log_line(change.log, cat("the new certificate of key ", quote(record.id),
                             " has the key's CKA_LABEL and CKA_ID, like the one that it replaces"));
  }

  // It also replaces the one that an earlier key of that name left behind.
  for (const CertificateRecord& old : chains.stored) {
    if (old.label != label || old.pkcs11_id != id || !have_one_subject(old.der, der)) continue;
    if (change.service.remove_certificate(old).ok()) {
      change.catalog.note_replaced(Object::of_certificate(old));
    }
  }
  return std::optional(leaf);
}

// Errors are the daemon's own.
Result<Object> write_apart(const Change& change, const Chains& chains, const SharedKey& key,
                           const std::string& der, const OptionalNames& names) {
  CertificateRecord record{.owner = key ? key->record.id : "",
                           .der = der,
                           .label = names.label.value_or(Object::of_issuer(der).label),
                           .pkcs11_id = names.id.value_or("")};
  for (const CertificateRecord& old : chains.stored) {
    if (old.der != der || old.label != record.label || old.pkcs11_id != record.pkcs11_id) continue;
    // To write it again needs the same right, though nothing changes.
    Object same = Object::of_certificate(PUDICA_TRY(change.service.create_certificate(old)));
    change.catalog.note_replaced(same);
    chains.ties.note_written(same);
    return same;
  }
  return store_as_written(change, std::move(record));
}

Result<> destroy_leaf(const Change& change, const Object& leaf) {
  Chains chains = PUDICA_TRY(look_around(change));
  const SharedKey key = PUDICA_TRY(change.note(change.service.get(leaf.key->record)));
  const KeyRecord& record = key->record;
  if (record.chain.empty() || record.chain[0] != leaf.der) return {};
  PUDICA_TRY(keep_issuers(change, chains, record, 1));
  // A key that was destroyed and restored has left this very object behind, which must go too.
  const CertificateRecord* next = chains.waiting_for(record);
  if (next != nullptr && Object::of_certificate(*next).unique_id != leaf.unique_id) {
    return promote(change, chains, record, *next);
  }
  PUDICA_TRY(change.note(change.service.update(record, {.chain = Chain()})));
  chains.ties.note_chain_removed(record);
  return next != nullptr ? explained(change.service.remove_certificate(*next)) : Result<>();
}

// Takes a stored issuer out of the chains that programs wrote, and any other out of the only one
// that has it.
Result<> destroy_issuer(const Change& change, const Object& object) {
  Chains chains = PUDICA_TRY(look_around(change));
  if (object.kind == Kind::kIssuer && chains.is_stored(object.der)) return {};  // It was replaced.
  const Catalog::Keys holders = chains.keys_with_issuer(object.der);
  if (object.kind == Kind::kIssuer && holders.size() > 1) {
    return failure(CKR_ACTION_PROHIBITED,
                   "several keys have this issuer; use `pudica key set-chain`");
  }
  if (object.kind == Kind::kCertificate) {
    PUDICA_TRY(explained(change.service.remove_certificate(object.as_record())));
    std::erase_if(chains.stored, [&](const CertificateRecord& record) {
      return record.owner == object.owner && record.id == object.stored_id;
    });
    if (chains.is_stored(object.der)) return {};
  }
  for (const SharedKey& key : holders) {
    const KeyRecord& record = key->record;
    if (object.kind == Kind::kCertificate && !record.certificate_names) continue;
    Chain below(record.chain.begin(),
                std::find(record.chain.begin() + 1, record.chain.end(), object.der));
    PUDICA_TRY(keep_issuers(change, chains, record, below.size() + 1));
    below = chains.continued(record, std::move(below), object.der);
    if (object.kind == Kind::kCertificate) {
      PUDICA_TRY(follow(change, record, std::move(below)));
    } else {
      PUDICA_TRY(change.note(change.service.update(record, {.chain = below})));
    }
  }
  return {};
}

}  // namespace

Result<CK_OBJECT_HANDLE> write_certificate(const Change& change, const std::string& der,
                                           const OptionalNames& names) {
  Chains chains = PUDICA_TRY(look_around(change, names));
  const SharedKey key = chains.key_for(der);
  if (key) {
    const Result<std::optional<Object>> leaf = write_leaf(change, chains, key, der, names);
    if (!leaf.ok() && !is_prohibited(leaf.error())) return leaf.error();
    if (leaf.ok() && *leaf) {
      std::erase(chains.keys, key);
      PUDICA_TRY(continue_chains(change, chains, der));
      return change.catalog.handle_of(**leaf);
    }
  }
  const Result<Object> stored = write_apart(change, chains, key, der, names);
  if (!stored.ok() && !is_too_new(stored.error())) return explain_change(stored.error());
  const bool is_in_a_chain =
      PUDICA_TRY(continue_chains(change, chains, der)) || !chains.keys_with_issuer(der).empty();
  if (stored.ok()) return change.catalog.handle_of(*stored);

  // An older daemon keeps issuers in chains alone.
  if (!is_in_a_chain) return explain_change(stored.error());
  if (!names.empty()) log_line(change.log, "an issuer's CKA_LABEL and CKA_ID need a newer pudicad");
  return change.catalog.handle_of(Object::of_issuer(der));
}

Result<CK_OBJECT_HANDLE> copy_certificate(const Change& change, const Object& original,
                                          const OptionalNames& names) {
  // Or the copy would hide it.
  if (original.kind == Kind::kIssuer) PUDICA_TRY(explained(set_apart(change, original, "")));
  const CertificateRecord copy{.owner = original.owner,
                               .der = original.der,
                               .label = names.label.value_or(original.label),
                               .pkcs11_id = names.id.value_or(original.id)};
  return change.catalog.handle_of(PUDICA_TRY(explained(store_as_written(change, copy))));
}

Result<> rename_certificate(const Change& change, const Object& object,
                            const OptionalNames& names) {
  Object renamed = object;
  renamed.label = names.label.value_or(object.label);
  renamed.id = names.id.value_or(object.id);
  if (object.kind == Kind::kIssuer) return explained(set_apart(change, renamed, ""));
  if (object.kind == Kind::kLeaf) {
    PUDICA_TRY(change.note(change.service.update(
        object.key->record, {.certificate_names = OptionalNames{renamed.label, renamed.id}})));
    return {};
  }
  change.catalog.handle_of(Object::of_certificate(
      PUDICA_TRY(explained(change.service.rename_certificate(object.as_record(), names)))));
  return {};
}

Result<> destroy_certificate(const Change& change, const Object& object) {
  return object.kind == Kind::kLeaf ? destroy_leaf(change, object) : destroy_issuer(change, object);
}

Result<> take_waiting_certificate(const Change& change, const SharedKey& key) {
  Chains chains{.ties = change.catalog.ties(),
                .stored = PUDICA_TRY(change.catalog.fetch_certificates())};
  const CertificateRecord* waiting = chains.waiting_for(key->record);
  if (waiting == nullptr) return {};
  chains.keys = PUDICA_TRY(change.keys_near({}));
  return promote(change, chains, key->record, *waiting);
}

Result<> leave_certificate(const Change& change, const SharedKey& key) {
  if (key->record.chain.empty() || !key->record.certificate_names) return {};
  return set_apart(change, Object::of_key(Kind::kLeaf, key), key->record.id);
}

}  // namespace pudica::pkcs11
