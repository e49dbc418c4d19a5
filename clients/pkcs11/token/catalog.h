// Finds objects, and knows the handles of those that this process has seen.
#pragma once

#include <sys/types.h>

#include <map>
#include <mutex>
#include <vector>

#include "pkcs11/token/certificate_ties.h"
#include "pkcs11/token/object.h"

namespace pudica::pkcs11 {

// For sessions and objects alike. A process never gets one twice, not even after C_Finalize.
CK_ULONG new_handle();

// Thread-safe. A handle stands for an object's unique ID, so it outlasts any connection or daemon
// and never comes to mean something else.
class Catalog {
 public:
  using Keys = std::vector<std::shared_ptr<const Key>>;

  // If the settings have labels, those stand in for the daemon's list of keys.
  Catalog(Service& service, const client::Config& config)
      : service_(service), labels_(config.labels), log_(config.log) {}

  // Asks the daemon afresh: for keys, in one call if the template has a label or an ID.
  Result<std::vector<CK_OBJECT_HANDLE>> find(const Template& wanted);

  // The enabled keys that have the template's label or else its ID, or all if it has neither. A key
  // of an unknown type is an error if its label was asked for, and is otherwise logged and left
  // out.
  Result<Keys> fetch_keys(const Template& wanted);
  // All that are stored apart from keys.
  Result<std::vector<CertificateRecord>> fetch_certificates();

  CertificateTies& ties() { return ties_; }

  // Asks nobody.
  Result<Object> get(CK_OBJECT_HANDLE handle, CK_RV if_invalid = CKR_OBJECT_HANDLE_INVALID);

  // Takes note of what the daemon has said about a key.
  Result<std::shared_ptr<const Key>> remember(KeyRecord record);
  // Takes note of the object too.
  CK_OBJECT_HANDLE handle_of(const Object& object);
  // For an object that is now stored in another way: its handle, if it has one, goes with it.
  void move_handle(const Object& from, const Object& to);

  CK_OBJECT_HANDLE add_session_object(CK_SESSION_HANDLE session, const Object& object);
  // Returns the session keys among them that this process made, for the daemon to destroy.
  Keys remove_session_objects(CK_SESSION_HANDLE session);

  // The handle stays invalid for good. If its object comes back, it gets another.
  void retire(CK_OBJECT_HANDLE handle);

  // Its handle becomes an orphan's, and whatever has its unique ID from now on gets another.
  void note_replaced(const Object& object);
  // Whether the object has gone with its private key or been replaced, and was not destroyed
  // itself.
  bool is_orphan(CK_OBJECT_HANDLE handle);

 private:
  struct Entry {
    Object object;
    bool is_orphan = false;
    CK_SESSION_HANDLE session = CK_INVALID_HANDLE;
    pid_t maker = 0;  // of a session object
  };

  Result<std::vector<KeyRecord>> list_records();
  // Whatever their state.
  Result<std::vector<KeyRecord>> fetch_records(const Template& wanted);
  Result<Keys> enabled_keys(const Template& wanted, std::vector<KeyRecord> records);
  Result<> add_stored(const Template& wanted, const std::vector<KeyRecord>& records,
                      std::vector<Object>& objects);
  void add_issuers(const Template& wanted, const Keys& keys, std::vector<Object>& objects);
  Result<std::vector<Object>> fetch_objects(const Template& wanted);
  Keys known_keys();
  // These need `mutex_`.
  Entry* entry_of(const Object& object);
  void refresh(const std::shared_ptr<const Key>& before, const std::shared_ptr<const Key>& key);

  Service& service_;
  const std::vector<std::string> labels_;
  const std::string log_;
  CertificateTies ties_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const Key>> keys_;  // The stored ones, by uid.
  std::map<std::string, CK_OBJECT_HANDLE> handles_;         // By unique ID.
  std::map<CK_OBJECT_HANDLE, Entry> entries_;
  std::multimap<CK_SESSION_HANDLE, CK_OBJECT_HANDLE> session_objects_;
};

}  // namespace pudica::pkcs11
