// A small CA that lives in one folder:
//
//   ca.pem, ca.key, crl.pem    its certificate, key and revocation list
//   NAME.pem, NAME.key         the newest certificate for each name, and its key
//   issued/SERIAL.pem          every certificate that it has signed
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/ca/x509.h"
#include "shared/base/file.h"

namespace pudica::cli::ca {

struct Issued {
  Certificate certificate;
  Holder holder;
  bool revoked = false;
};

// Holds the folder's lock for as long as it lives.
class Authority {
 public:
  static Result<Authority> create(const std::string& folder, const std::string& name, int days);
  static Result<Authority> open(const std::string& folder);

  // Makes a key too, unless `request_path` names the holder's own request. Only the key is taken
  // from that. The name must have no certificate in force.
  Result<Issued> issue(const Holder& holder, int days, const std::string& request_path);

  // A new certificate for the same key and names. The old one stays good until it expires.
  Result<Issued> renew(const std::string& name, int days);

  // Revokes every certificate of that name, and returns how many were not revoked already.
  Result<size_t> revoke(const std::string& name);

  // By name, and then by expiry.
  [[nodiscard]] Result<std::vector<Issued>> list() const;

  [[nodiscard]] std::string path(std::string_view name, std::string_view extension) const;

 private:
  Authority() = default;
  Result<> lock(const std::string& folder);
  [[nodiscard]] Result<std::vector<Issued>> issued_to(const std::string& name) const;
  [[nodiscard]] Result<Issued> sign(const Holder& holder, EVP_PKEY* key, int days) const;
  [[nodiscard]] Result<> publish(const Issued& issued) const;
  Result<> save_revocations(std::span<X509* const> revoked);

  std::string folder_;
  Fd lock_;
  Issuer issuer_;
  RevocationList revocations_;
};

}  // namespace pudica::cli::ca
