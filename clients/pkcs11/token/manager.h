// Creating, changing and destroying objects.
#pragma once

#include "pkcs11/token/catalog.h"

namespace pudica::pkcs11 {

struct KeyPairHandles {
  CK_OBJECT_HANDLE public_key;
  CK_OBJECT_HANDLE private_key;
};

// Acts for one session. A key, its public key and its certificate share one label and one ID.
class Manager {
 public:
  Manager(Service& service, Catalog& catalog, CK_SESSION_HANDLE session, bool writable)
      : service_(service), catalog_(catalog), session_(session), writable_(writable) {}

  Result<KeyPairHandles> generate(const CK_MECHANISM& given, const Template& public_template,
                                  const Template& private_template);
  Result<CK_OBJECT_HANDLE> create(const Template& attributes);
  Result<> change(CK_OBJECT_HANDLE handle, const Template& attributes);
  Result<> destroy(CK_OBJECT_HANDLE handle);

 private:
  using SharedKey = std::shared_ptr<const Key>;

  [[nodiscard]] Result<> check_writable() const;
  [[nodiscard]] Result<> check_on_token(const Template& attributes) const;
  bool is_held_by_deleted_key(std::string_view label);
  template <typename Add>
  Result<SharedKey> add_key(KeySettings settings, const Add& add);
  Result<SharedKey> note(Result<KeyRecord> answer);
  Result<Catalog::Keys> keys_near(const Template& attributes);
  Result<CK_OBJECT_HANDLE> import_private_key(const Template& attributes);
  Result<CK_OBJECT_HANDLE> add_public_key(const Template& attributes);
  Result<CK_OBJECT_HANDLE> add_certificate(const Template& attributes);

  Service& service_;
  Catalog& catalog_;
  CK_SESSION_HANDLE session_;
  bool writable_;
};

}  // namespace pudica::pkcs11
