#include "pkcs11/token/catalog.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <set>

#include "pkcs11/rpc/log.h"

namespace pudica::pkcs11 {
namespace {

// Whether the daemon's answer to a search has reached one of its limits.
bool may_be_cut_short(const std::vector<KeyRecord>& records) {
  constexpr size_t kMostFound = 100;
  constexpr size_t kMostFoundBytes = size_t{1} << 20;
  size_t bytes = 0;
  for (const KeyRecord& record : records) {
    for (const std::string& der : record.chain) bytes += der.size();
  }
  return records.size() >= kMostFound || bytes >= kMostFoundBytes;
}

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

// So that nobody can pose under a label that lies in another's grants, even while the key that has
// it is disabled or deleted.
void drop_yielding(const std::vector<KeyRecord>& records, std::vector<Object>& objects) {
  std::set<std::string> granted;
  for (const KeyRecord& key : records) {
    for (const std::string& label :
         {key.label, key.public_key_names.label.value_or(""),
          key.certificate_names.value_or(OptionalNames()).label.value_or("")}) {
      if (!label.empty() && std::ranges::count(key.yielding_labels, label) == 0) {
        granted.insert(label);
      }
    }
  }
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

Result<std::vector<KeyRecord>> Catalog::fetch_records(const Template& wanted) {
  const auto label = bytes_in(wanted, CKA_LABEL);
  const auto id = bytes_in(wanted, CKA_ID);
  const bool by_name = label || (id && !id->empty());
  std::vector<KeyRecord> records;
  if (by_name) {
    PUDICA_TRY(
        collect(label ? service_.find_by_label(*label) : service_.find_by_pkcs11_id(*id), records));
  }
  if (!by_name || (label && may_be_cut_short(records))) {
    PUDICA_TRY(collect(list_records(), records));
  }
  return records;
}

Result<Catalog::Keys> Catalog::fetch_keys(const Template& wanted) {
  return enabled_keys(wanted, PUDICA_TRY(fetch_records(wanted)));
}

Result<Catalog::Keys> Catalog::enabled_keys(const Template& wanted,
                                            std::vector<KeyRecord> records) {
  const auto label = bytes_in(wanted, CKA_LABEL);
  const auto id = bytes_in(wanted, CKA_ID);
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

// Only keys have claims to a CKA_ID, so one that is searched for leads to their certificates alone.
Result<> Catalog::add_stored(const Template& wanted, const std::vector<KeyRecord>& records,
                             std::vector<Object>& objects) {
  const std::string_view id = bytes_in(wanted, CKA_ID).value_or("");
  std::vector<const KeyRecord*> claimants;
  for (const KeyRecord& key : records) {
    const bool has_id =
        key.pkcs11_id == id || (key.certificate_names && key.certificate_names->id == id);
    if (!id.empty() && has_id) claimants.push_back(&key);
  }
  const bool lists_all = labels_.empty() || wanted.contains(CKA_LABEL) || wanted.contains(CKA_ID);
  for (CertificateRecord& record : PUDICA_TRY(fetch_certificates())) {
    if (!lists_all && std::ranges::count(labels_, record.label) == 0) continue;
    const auto is_tied = [&](const KeyRecord* key) {
      return ties_.is_tied(*key, record.owner, record.der);
    };
    if (claimants.empty() || std::ranges::any_of(claimants, is_tied)) {
      objects.push_back(Object::of_certificate(std::move(record)));
    }
  }
  return {};
}

// A stored certificate stands in for an issuer with the same bytes. But a stranger's must not take
// the issuer out of a search by having other names.
void Catalog::add_issuers(const Template& wanted, const Keys& keys, std::vector<Object>& objects) {
  std::multimap<std::string, size_t> stored;
  for (size_t i = 0; i < objects.size(); ++i) {
    if (objects[i].kind == Kind::kCertificate) stored.emplace(objects[i].der, i);
  }
  std::set<std::string_view> seen;
  for (const auto& key : keys) {
    const std::vector<std::string>& chain = key->record.chain;
    for (size_t i = 1; i < chain.size(); ++i) {
      const auto stands_in = [&](const auto& entry) {
        const Object& copy = objects[entry.second];
        return copy.matches(wanted) || ties_.is_tied(key->record, copy.owner, copy.der);
      };
      const auto [first, last] = stored.equal_range(chain[i]);
      if (std::none_of(first, last, stands_in) && seen.insert(chain[i]).second) {
        objects.push_back(Object::of_issuer(chain[i]));
      }
    }
  }
}

// Those on the token that match, and perhaps some of them twice.
Result<std::vector<Object>> Catalog::fetch_objects(const Template& wanted) {
  const bool certificates = can_match(wanted, CKO_CERTIFICATE);
  std::vector<Object> objects;
  if (!certificates && !can_match(wanted, CKO_PRIVATE_KEY) && !can_match(wanted, CKO_PUBLIC_KEY)) {
    return objects;
  }
  const std::vector<KeyRecord> records = PUDICA_TRY(fetch_records(wanted));
  Keys keys = PUDICA_TRY(enabled_keys(wanted, records));
  for (const auto& key : keys) {
    objects.push_back(Object::of_key(Kind::kPrivateKey, key));
    objects.push_back(Object::of_key(Kind::kPublicKey, key));
    if (!key->record.chain.empty()) objects.push_back(Object::of_key(Kind::kLeaf, key));
  }
  if (certificates) PUDICA_TRY(add_stored(wanted, records, objects));
  drop_yielding(records, objects);
  if (certificates) {
    // The daemon does not know an issuer by its label, which is a subject such as "CN=Example".
    if (bytes_in(wanted, CKA_LABEL).value_or("").find('=') != std::string_view::npos) {
      keys = PUDICA_TRY(fetch_keys({}));
    }
    add_issuers(wanted, keys, objects);
  }
  std::erase_if(objects, [&wanted](const Object& object) { return !object.matches(wanted); });
  ties_.put_issuers_first(wanted, keys, objects);
  return objects;
}

Result<std::vector<CK_OBJECT_HANDLE>> Catalog::find(const Template& wanted) {
  std::vector<Object> objects;
  if (bytes_in(wanted, CKA_TOKEN) != std::string_view("\0", 1)) {
    objects = PUDICA_TRY(fetch_objects(wanted));
  }
  std::vector<CK_OBJECT_HANDLE> found;
  std::set<std::string_view> unique_ids;
  for (const Object& object : objects) {
    if (unique_ids.insert(object.unique_id).second) found.push_back(handle_of(object));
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
  if (entry == entries_.end() || entry->second.is_orphan) {
    return failure(if_invalid, cat("no object has the handle ", handle));
  }
  if (entry->second.object.kind == Kind::kLeaf) ties_.note_read(entry->second.object);
  return entry->second.object;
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
