// The objects that this process has seen, and their handles.
#pragma once

#include <map>
#include <mutex>
#include <tuple>
#include <vector>

#include "pkcs11/token/object.h"

namespace pudica::pkcs11 {

// For sessions and objects alike. A process never gets one twice, not even after C_Finalize.
CK_ULONG new_handle();

// Thread-safe. A handle stands for a key's uid, and for a certificate's bytes, so it outlasts any
// connection or daemon and never comes to mean something else.
class Catalog {
 public:
  using Keys = std::vector<std::shared_ptr<const Key>>;

  // If the settings have labels, those stand in for the daemon's list of keys.
  Catalog(Service& service, const client::Config& config)
      : service_(service), labels_(config.labels), log_(config.log) {}

  // Asks the daemon afresh: in one call if the template has a label or an ID.
  Result<std::vector<CK_OBJECT_HANDLE>> find(const Template& wanted);

  // The enabled keys that have the template's label or else its ID, or all if it has neither. A key
  // of an unknown type is an error if its label was asked for, and is otherwise logged and left
  // out.
  Result<Keys> fetch_keys(const Template& wanted);

  // Asks nobody.
  Result<Object> get(CK_OBJECT_HANDLE handle, CK_RV if_invalid = CKR_OBJECT_HANDLE_INVALID);

  // Takes note of what the daemon has said about a key.
  Result<std::shared_ptr<const Key>> remember(KeyRecord record);
  CK_OBJECT_HANDLE handle_of(const Object& object);

  CK_OBJECT_HANDLE add_session_object(CK_SESSION_HANDLE session, const Object& object);
  void remove_session_objects(CK_SESSION_HANDLE session);

  // The handle stays invalid for good. If its object comes back, it gets another.
  void retire(CK_OBJECT_HANDLE handle);

  // Whether the object went with a private key that this process has destroyed.
  bool is_orphan(CK_OBJECT_HANDLE handle);

  // Whether the certificate is an issuer in more than one known chain.
  bool is_shared(const Object& issuer);

 private:
  // The uid, the kind and the certificate. An issuer has no uid, since chains share it.
  using Identity = std::tuple<std::string, Kind, std::string>;

  // The keys that have the object now. The caller holds the mutex.
  [[nodiscard]] Keys holders_of(const Identity& identity) const;
  Result<std::vector<KeyRecord>> list_records();
  Keys known_keys();

  Service& service_;
  const std::vector<std::string> labels_;
  const std::string log_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const Key>> keys_;  // By uid.
  std::map<Identity, CK_OBJECT_HANDLE> handles_;
  std::map<CK_OBJECT_HANDLE, Identity> identities_;
  std::map<CK_OBJECT_HANDLE, std::pair<CK_SESSION_HANDLE, Object>> session_objects_;
};

}  // namespace pudica::pkcs11
