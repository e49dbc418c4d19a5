// A key that signs certificates, requests and revocation lists, in this process or in the daemon.
// OpenSSL signs only with keys that it holds, so the outer SEQUENCE is put together here.
#pragma once

#include <functional>
#include <string>

#include "cli/core/command.h"
#include "shared/base/openssl.h"
#include "shared/key_types/key_type.h"

namespace pudica::v1 {
class Key;
}

namespace pudica::cli::ca {

using RevocationList = Owned<X509_CRL, X509_CRL_free>;

// "sha256", or "" for a type that takes none. It does not use OpenSSL, so the help may call it.
std::string certificate_hash_of(const KeyType& type);

class SigningKey {
 public:
  SigningKey() = default;
  static Result<SigningKey> in_memory(Pkey key);
  // `key` needs an ID and a public key. An empty `hash` is that of its type. The daemon is not
  // called before there is something to sign.
  static Result<SigningKey> in_daemon(const Globals& globals, const v1::Key& key,
                                      std::string hash = {});

  // Of a key in the daemon, only the public half.
  [[nodiscard]] EVP_PKEY* get() const { return key_.get(); }
  // Empty for a key in memory.
  [[nodiscard]] const std::string& id() const { return id_; }

  Result<Certificate> sign(X509* draft) const;
  Result<std::string> sign(X509_REQ* draft) const;  // as DER
  // `draft` must come from blank_list().
  Result<RevocationList> sign(X509_CRL* draft) const;
  Result<RevocationList> blank_list() const;

 private:
  Result<> find_algorithm();
  template <typename T>
  Result<std::string> signed_der(int (*encode_body)(T*, uint8_t**), T* draft) const;

  Pkey key_;
  std::string id_;
  std::string hash_;
  std::string algorithm_;  // its AlgorithmIdentifier
  std::function<Result<std::string>(const std::string& body)> sign_;
};

}  // namespace pudica::cli::ca
