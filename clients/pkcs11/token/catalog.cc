#include "pkcs11/token/catalog.h"

#include <algorithm>
#include <atomic>
#include <set>

#include "pkcs11/rpc/log.h"

namespace pudica::pkcs11 {
namespace {

// Whether the daemon says that there is no such key for this caller, as opposed to not answering.
bool means_absent(const Error& error) {
  return error.category == Category::kNotFound || error.category == Category::kPermissionDenied ||
         error.category == Category::kInvalidArgument ||
         error.category == Category::kFailedPrecondition;
}

Result<> collect(Result<KeyRecord> answer, std::vector<KeyRecord>& records) {
  if (!answer.ok()) return means_absent(answer.error()) ? Result<>() : answer.error();
  records.push_back(*std::move(answer));
  return {};
}

Result<std::vector<KeyRecord>> none_if_absent(Result<std::vector<KeyRecord>> answer) {
  if (!answer.ok() && means_absent(answer.error())) return std::vector<KeyRecord>();
  return answer;
}

void add_objects(const std::shared_ptr<const Key>& key, bool issuers_only,
                 std::vector<Object>& objects) {
  const std::vector<std::string>& chain = key->record.chain;
  if (!issuers_only) {
    objects.push_back({Kind::kPrivateKey, key});
    objects.push_back({Kind::kPublicKey, key});
    if (!chain.empty()) objects.push_back({Kind::kCertificate, key, chain[0]});
  }
  for (size_t i = 1; i < chain.size(); ++i) objects.push_back({Kind::kIssuer, key, chain[i]});
}

bool is_deleted(const std::shared_ptr<const Key>& key) { return key->record.deleted; }

bool can_match(const Template& wanted, CK_OBJECT_CLASS object_class) {
  const auto given = bytes_in(wanted, CKA_CLASS);
  return !given || *given == encode_number(object_class);
}

}  // namespace

CK_ULONG new_handle() {
  static std::atomic<CK_ULONG> last = CK_INVALID_HANDLE;
  return ++last;
}

Catalog::Keys Catalog::known_keys() {
  const std::scoped_lock lock(mutex_);
  Keys keys;
  for (const auto& [uid, key] : keys_) {
    if (key->record.enabled) keys.push_back(key);
  }
  return keys;
}

// A caller who may use a key but not list it still sees it, once it has been found by name.
Result<std::vector<KeyRecord>> Catalog::list_records() {
  std::vector<KeyRecord> records;
  if (labels_.empty()) records = PUDICA_TRY(none_if_absent(service_.list()));
  for (const std::string& label : labels_) {
    PUDICA_TRY(collect(service_.get_by_label(label), records));
  }
  std::set<std::string> listed;
  for (const KeyRecord& record : records) listed.insert(record.uid);
  for (const auto& key : known_keys()) {
    if (!listed.contains(key->record.uid)) PUDICA_TRY(collect(service_.get(key->record), records));
  }
  return records;
}

Result<Catalog::Keys> Catalog::fetch_keys(const Template& wanted) {
  std::vector<KeyRecord> records;
  if (const auto label = bytes_in(wanted, CKA_LABEL)) {
    if (is_printable(*label)) PUDICA_TRY(collect(service_.get_by_label(*label), records));
  } else if (const auto id = bytes_in(wanted, CKA_ID); id && !id->empty()) {
    records = PUDICA_TRY(none_if_absent(service_.find_by_pkcs11_id(*id)));
  } else {
    records = PUDICA_TRY(list_records());
  }
  Keys keys;
  for (KeyRecord& record : records) {
    if (!record.enabled) continue;
    Result<std::shared_ptr<const Key>> key = remember(std::move(record));
    if (!key.ok() && key.error().reason == kUnknownKeyType && !wanted.contains(CKA_LABEL)) {
      log_line(log_, cat("left out of a search: ", kUnknownKeyType, ": ", key.error().message));
    } else {
      keys.push_back(PUDICA_TRY(std::move(key)));
    }
  }
  if (wanted.contains(CKA_LABEL) && wanted.contains(CKA_ID) && !keys.empty() &&
      keys[0]->record.pkcs11_id != wanted.at(CKA_ID)) {
    // The label has moved. OpenSSL's engine finds its key again in each new worker, by the ID and
    // the label that the parent saw, and a server must last until it is reloaded.
    for (const auto& key : known_keys()) {
      if (key->record.pkcs11_id == wanted.at(CKA_ID) && key->record.label == wanted.at(CKA_LABEL)) {
        keys.push_back(key);
      }
    }
  }
  return keys;
}

Result<std::vector<CK_OBJECT_HANDLE>> Catalog::find(const Template& wanted) {
  const bool certificates = can_match(wanted, CKO_CERTIFICATE);
  std::vector<Object> candidates;
  if (certificates || can_match(wanted, CKO_PRIVATE_KEY) || can_match(wanted, CKO_PUBLIC_KEY)) {
    for (const auto& key : PUDICA_TRY(fetch_keys(wanted))) add_objects(key, false, candidates);
  }
  if (certificates && wanted.contains(CKA_LABEL)) {
    // The daemon does not know an issuer by its label.
    for (const auto& key : known_keys()) add_objects(key, true, candidates);
  }

  std::vector<CK_OBJECT_HANDLE> found;
  std::set<std::string_view> issuers;  // Many chains share them.
  for (const Object& object : candidates) {
    if (object.kind == Kind::kIssuer && !issuers.insert(object.certificate).second) continue;
    if (object.matches(wanted)) found.push_back(handle_of(object));
  }
  const std::scoped_lock lock(mutex_);
  for (const auto& [handle, owned] : session_objects_) {
    if (owned.second.matches(wanted)) found.push_back(handle);
  }
  return found;
}

Catalog::Keys Catalog::holders_of(const Identity& identity) const {
  const auto& [uid, kind, certificate] = identity;
  const auto [first, end] =
      uid.empty() ? std::pair(keys_.begin(), keys_.end()) : keys_.equal_range(uid);
  Keys holders;
  for (auto entry = first; entry != end; ++entry) {
    const std::vector<std::string>& chain = entry->second->record.chain;
    const auto place = std::ranges::find(chain, certificate);
    const bool holds =
        place != chain.end() && (place == chain.begin()) == (kind == Kind::kCertificate);
    if (certificate.empty() || holds) holders.push_back(entry->second);
  }
  return holders;
}

Result<Object> Catalog::get(CK_OBJECT_HANDLE handle, CK_RV if_invalid) {
  const std::scoped_lock lock(mutex_);
  if (const auto owned = session_objects_.find(handle); owned != session_objects_.end()) {
    return owned->second.second;
  }
  if (const auto entry = identities_.find(handle); entry != identities_.end()) {
    const auto& [uid, kind, certificate] = entry->second;
    for (const auto& key : holders_of(entry->second)) {
      if (!key->record.deleted) return Object{kind, key, certificate};
    }
  }
  return failure(if_invalid, cat("no object has the handle ", handle));
}

Result<std::shared_ptr<const Key>> Catalog::remember(KeyRecord record) {
  std::shared_ptr<const Key> key = PUDICA_TRY(make_key(std::move(record)));
  const std::scoped_lock lock(mutex_);
  return keys_[key->record.uid] = key;
}

CK_OBJECT_HANDLE Catalog::handle_of(const Object& object) {
  const std::scoped_lock lock(mutex_);
  const std::string uid = object.kind == Kind::kIssuer ? "" : object.key->record.uid;
  const auto [entry, is_new] = handles_.try_emplace({uid, object.kind, object.certificate});
  if (is_new) {
    entry->second = new_handle();
    identities_.emplace(entry->second, entry->first);
  }
  return entry->second;
}

CK_OBJECT_HANDLE Catalog::add_session_object(CK_SESSION_HANDLE session, const Object& object) {
  const std::scoped_lock lock(mutex_);
  return session_objects_.try_emplace(new_handle(), session, object).first->first;
}

void Catalog::remove_session_objects(CK_SESSION_HANDLE session) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(session_objects_, [&](const auto& entry) { return entry.second.first == session; });
}

void Catalog::retire(CK_OBJECT_HANDLE handle) {
  const std::scoped_lock lock(mutex_);
  session_objects_.erase(handle);
  if (const auto entry = identities_.extract(handle)) handles_.erase(entry.mapped());
}

bool Catalog::is_orphan(CK_OBJECT_HANDLE handle) {
  const std::scoped_lock lock(mutex_);
  const auto entry = identities_.find(handle);
  const Keys holders = entry != identities_.end() ? holders_of(entry->second) : Keys();
  return !holders.empty() && std::ranges::all_of(holders, is_deleted);
}

bool Catalog::is_shared(const Object& issuer) {
  const std::scoped_lock lock(mutex_);
  Keys holders = holders_of({"", Kind::kIssuer, issuer.certificate});
  std::erase_if(holders, is_deleted);
  return holders.size() > 1;
}

}  // namespace pudica::pkcs11
