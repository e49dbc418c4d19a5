#include "pkcs11/token/catalog.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <set>

#include "pkcs11/rpc/log.h"

namespace pudica::pkcs11 {
namespace {

constexpr size_t kMostFound = 100;  // The daemon's answer to a search ends there.

// Whether the daemon says that there is no such thing for this caller, as opposed to not answering.
bool means_absent(const Error& error) {
  return error.category == Category::kNotFound || error.category == Category::kPermissionDenied ||
         error.category == Category::kInvalidArgument ||
         error.category == Category::kFailedPrecondition;
}

template <typename Record>
Result<> collect(Result<std::vector<Record>> answer, std::vector<Record>& records) {
  if (!answer.ok()) return means_absent(answer.error()) ? Result<>() : answer.error();
  std::ranges::move(*answer, std::back_inserter(records));
  return {};
}

bool can_match(const Template& wanted, CK_OBJECT_CLASS object_class) {
  const auto given = bytes_in(wanted, CKA_CLASS);
  return !given || *given == encode_number(object_class);
}

// So that nobody can pose under a label that lies in another's grants.
void drop_yielding(std::vector<Object>& objects) {
  std::set<std::string> granted;
  for (const Object& object : objects) {
    if (!object.label_yields && !object.label.empty()) granted.insert(object.label);
  }
  std::erase_if(objects, [&](const Object& object) {
    return object.label_yields && granted.contains(object.label);
  });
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
  if (labels_.empty()) PUDICA_TRY(collect(service_.list(), records));
  for (const std::string& label : labels_) {
    PUDICA_TRY(collect(service_.find_by_label(label), records));
  }
  std::set<std::string> listed;
  for (const KeyRecord& record : records) listed.insert(record.uid);
  for (const auto& key : known_keys()) {
    if (listed.contains(key->record.uid)) continue;
    Result<KeyRecord> fresh = service_.get(key->record);
    if (!fresh.ok() && !means_absent(fresh.error())) return fresh.error();
    if (fresh.ok()) records.push_back(*std::move(fresh));
  }
  return records;
}

Result<Catalog::Keys> Catalog::fetch_keys(const Template& wanted) {
  const auto label = bytes_in(wanted, CKA_LABEL);
  const auto id = bytes_in(wanted, CKA_ID);
  const bool by_name = label || (id && !id->empty());
  std::vector<KeyRecord> records;
  if (by_name) {
    PUDICA_TRY(
        collect(label ? service_.find_by_label(*label) : service_.find_by_pkcs11_id(*id), records));
  }
  if (!by_name || (label && records.size() >= kMostFound)) {
    PUDICA_TRY(collect(list_records(), records));
  }

  Keys keys;
  std::set<std::string> uids;
  for (KeyRecord& record : records) {
    if (!record.enabled || !uids.insert(record.uid).second) continue;
    const bool was_named = label == record.label;
    Result<std::shared_ptr<const Key>> key = remember(std::move(record));
    if (!key.ok() && key.error().reason == kUnknownKeyType && !was_named) {
      log_line(log_, cat("left out of a search: ", kUnknownKeyType, ": ", key.error().message));
    } else {
      keys.push_back(PUDICA_TRY(std::move(key)));
    }
  }
  const auto has_id = [&](const auto& key) { return key->record.pkcs11_id == id; };
  if (label && id && !keys.empty() && std::ranges::none_of(keys, has_id)) {
    // The label has moved. OpenSSL's engine finds its key again in each new worker, by the ID and
    // the label that the parent saw, and a server must last until it is reloaded.
    for (const auto& key : known_keys()) {
      if (has_id(key) && key->record.label == label) keys.push_back(key);
    }
  }
  return keys;
}

Result<std::vector<CertificateRecord>> Catalog::fetch_certificates() {
  std::vector<CertificateRecord> records;
  const Result<> fetched = collect(service_.list_certificates(), records);
  if (!fetched.ok() && fetched.error().category != Category::kUnimplemented) return fetched.error();
  std::erase_if(records, [](const CertificateRecord& record) { return record.der.empty(); });
  return records;
}

// Those on the token that may match, and perhaps some of them twice.
Result<std::vector<Object>> Catalog::fetch_objects(const Template& wanted) {
  const bool certificates = can_match(wanted, CKO_CERTIFICATE);
  std::vector<Object> objects;
  if (!certificates && !can_match(wanted, CKO_PRIVATE_KEY) && !can_match(wanted, CKO_PUBLIC_KEY)) {
    return objects;
  }
  Keys keys = PUDICA_TRY(fetch_keys(wanted));
  for (const auto& key : keys) {
    objects.push_back(Object::of_key(Kind::kPrivateKey, key));
    objects.push_back(Object::of_key(Kind::kPublicKey, key));
    if (!key->record.chain.empty()) objects.push_back(Object::of_key(Kind::kLeaf, key));
  }
  if (certificates) {
    const bool lists_all = labels_.empty() || wanted.contains(CKA_LABEL) || wanted.contains(CKA_ID);
    for (CertificateRecord& record : PUDICA_TRY(fetch_certificates())) {
      if (lists_all || std::ranges::count(labels_, record.label) != 0) {
        objects.push_back(Object::of_certificate(std::move(record)));
      }
    }
  }
  drop_yielding(objects);
  if (!certificates) return objects;

  std::set<std::string> shown;
  for (const Object& object : objects) {
    if (object.kind == Kind::kCertificate) shown.insert(object.der);
  }
  // The daemon does not know an issuer by its label.
  if (wanted.contains(CKA_LABEL)) keys = known_keys();
  for (const auto& key : keys) {
    const std::vector<std::string>& chain = key->record.chain;
    for (size_t i = 1; i < chain.size(); ++i) {
      if (shown.insert(chain[i]).second) objects.push_back(Object::of_issuer(chain[i]));
    }
  }
  return objects;
}

Result<std::vector<CK_OBJECT_HANDLE>> Catalog::find(const Template& wanted) {
  std::vector<Object> objects;
  if (bytes_in(wanted, CKA_TOKEN) != std::string_view("\0", 1)) {
    objects = PUDICA_TRY(fetch_objects(wanted));
  }
  // A program that walks up a chain takes the first with the issuer's name, and may destroy it. If
  // the issuer's key is here too, that should not be the key's own certificate.
  if (wanted.contains(CKA_SUBJECT)) {
    std::ranges::stable_partition(objects,
                                  [](const Object& one) { return one.kind != Kind::kLeaf; });
  }
  std::vector<CK_OBJECT_HANDLE> found;
  std::set<std::string_view> unique_ids;
  for (const Object& object : objects) {
    if (object.matches(wanted) && unique_ids.insert(object.unique_id).second) {
      found.push_back(handle_of(object));
    }
  }
  const std::scoped_lock lock(mutex_);
  for (const auto& [session, handle] : session_objects_) {
    if (entries_.at(handle).object.matches(wanted)) found.push_back(handle);
  }
  return found;
}

Result<Object> Catalog::get(CK_OBJECT_HANDLE handle, CK_RV if_invalid) {
  const std::scoped_lock lock(mutex_);
  const auto entry = entries_.find(handle);
  if (entry != entries_.end() && !entry->second.is_orphan) return entry->second.object;
  return failure(if_invalid, cat("no object has the handle ", handle));
}

Catalog::Entry* Catalog::entry_of(const Object& object) {
  const auto handle = handles_.find(object.unique_id);
  return handle != handles_.end() ? &entries_.at(handle->second) : nullptr;
}

void Catalog::refresh(const std::shared_ptr<const Key>& before,
                      const std::shared_ptr<const Key>& key) {
  for (const Kind kind : {Kind::kPrivateKey, Kind::kPublicKey, Kind::kLeaf}) {
    if (kind == Kind::kLeaf && before->record.chain.empty()) continue;
    Entry* entry = entry_of(Object::of_key(kind, before));
    if (entry == nullptr || entry->object.kind != kind) continue;
    const std::vector<std::string>& chain = key->record.chain;
    entry->is_orphan = key->record.deleted ||
                       (kind == Kind::kLeaf && (chain.empty() || chain[0] != entry->object.der));
    if (!entry->is_orphan) entry->object = Object::of_key(kind, key);
  }
}

Result<std::shared_ptr<const Key>> Catalog::remember(KeyRecord record) {
  std::shared_ptr<const Key> key = PUDICA_TRY(make_key(std::move(record)));
  if (key->record.session_node) return key;
  const std::scoped_lock lock(mutex_);
  if (const auto before = std::exchange(keys_[key->record.uid], key)) refresh(before, key);
  return key;
}

CK_OBJECT_HANDLE Catalog::handle_of(const Object& object) {
  const std::scoped_lock lock(mutex_);
  const auto [known, is_new] = handles_.try_emplace(object.unique_id);
  if (is_new) known->second = new_handle();
  Entry& entry = entries_[known->second];
  entry.object = object;
  entry.is_orphan = false;
  return known->second;
}

void Catalog::move_handle(const Object& from, const Object& to) {
  const std::scoped_lock lock(mutex_);
  const auto known = handles_.extract(from.unique_id);
  if (!known) return;
  handles_[to.unique_id] = known.mapped();
  entries_[known.mapped()] = {to};
}

CK_OBJECT_HANDLE Catalog::add_session_object(CK_SESSION_HANDLE session, const Object& object) {
  const std::scoped_lock lock(mutex_);
  const CK_OBJECT_HANDLE handle = handles_[object.unique_id] = new_handle();
  entries_[handle] = {.object = object, .session = session, .maker = getpid()};
  session_objects_.emplace(session, handle);
  return handle;
}

Catalog::Keys Catalog::remove_session_objects(CK_SESSION_HANDLE session) {
  const std::scoped_lock lock(mutex_);
  Keys keys;
  while (const auto owned = session_objects_.extract(session)) {
    const Entry entry = std::move(entries_.extract(owned.mapped()).mapped());
    handles_.erase(entry.object.unique_id);
    // A forked child that closes its sessions must not take the keys from its parent.
    if (entry.object.kind == Kind::kPrivateKey && entry.maker == getpid()) {
      keys.push_back(entry.object.key);
    }
  }
  return keys;
}

void Catalog::retire(CK_OBJECT_HANDLE handle) {
  const std::scoped_lock lock(mutex_);
  const auto entry = entries_.extract(handle);
  if (!entry) return;
  const auto known = handles_.find(entry.mapped().object.unique_id);
  if (known != handles_.end() && known->second == handle) handles_.erase(known);
  if (entry.mapped().session != CK_INVALID_HANDLE) {
    std::erase_if(session_objects_, [handle](const auto& owned) { return owned.second == handle; });
  }
}

void Catalog::note_replaced(const Object& object) {
  const std::scoped_lock lock(mutex_);
  if (Entry* entry = entry_of(object)) entry->is_orphan = true;
  handles_.erase(object.unique_id);
}

bool Catalog::is_orphan(CK_OBJECT_HANDLE handle) {
  const std::scoped_lock lock(mutex_);
  const auto entry = entries_.find(handle);
  return entry != entries_.end() && entry->second.is_orphan;
}

}  // namespace pudica::pkcs11
