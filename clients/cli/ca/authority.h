// A small CA that lives in one folder:
//
//   ca.pem, ca.key, crl.pem    its certificate, key and revocation list
//   ca.key-id                  in place of ca.key: the ID of its key in the daemon
//   NAME.pem, NAME.key         the newest certificate for each name, and its key
//   issued/SERIAL.pem          every certificate that it has signed
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cli/ca/pem_files.h"
#include "cli/core/client.h"
#include "shared/base/file.h"

namespace pudica::cli::ca {

inline constexpr const char* kCaName = "Pudica CA";
inline constexpr int kCaDays = 3650;
inline constexpr int kCertificateDays = 365;
inline constexpr Range<double> kDays{1, 36500};

// Whether it can be a holder's name, which also names files.
Result<> check_name(const std::string& name);

// For a new CA: the daemon's key that was chosen, or else a new one in memory.
Result<SigningKey> choose_key(const Globals& globals, const KeyChoice& choice);

struct Issued {
  [[nodiscard]] bool in_force() const;
  [[nodiscard]] bool is_for(const EVP_PKEY* key) const;

  Certificate certificate;
  Holder holder;
  bool revoked = false;
};

// Holds the folder's lock for as long as it lives.
class Authority {
 public:
  static Result<Authority> create(const std::string& folder, const std::string& name, int days,
                                  SigningKey key);
  // `globals` reach the daemon, if that has the key.
  static Result<Authority> open(const std::string& folder, const Globals& globals);

  // Makes a key too, unless `request_path` names the holder's own request. Only the key is taken
  // from that. The name must have no certificate in force.
  Result<Issued> issue(const Holder& holder, int days, const std::string& request_path);

  // A new certificate for the same key and names. The old one stays good until it expires.
  Result<Issued> renew(const std::string& name, int days);

  // Issues or renews. The key at `key_path` is kept if it has a certificate of this name that is
  // not revoked; otherwise a new one takes its place. Earlier certificates stay good.
  Result<Issued> certify(const Holder& holder, int days, const std::string& key_path);

  // Revokes every certificate of that name, and returns how many were not revoked already.
  Result<size_t> revoke(const std::string& name);
  // The same for all that `is_theirs` picks. A damaged file in issued/ does not stop that, but then
  // makes it fail, since the file might have been one of them.
  Result<size_t> revoke(const std::string& name,
                        const std::function<bool(const Issued&)>& is_theirs);

  // By name, and then by expiry.
  [[nodiscard]] Result<std::vector<Issued>> list() const;
  [[nodiscard]] Result<std::vector<Issued>> issued_to(const std::string& name) const;

  [[nodiscard]] X509* certificate() const { return issuer_.certificate.get(); }
  // Empty if the key is a file.
  [[nodiscard]] const std::string& key_id() const { return issuer_.key.id(); }
  // A sentence that says who holds the CA's power.
  [[nodiscard]] std::string key_warning() const;
  [[nodiscard]] std::string path(std::string_view name, std::string_view extension) const;

 private:
  Authority() = default;
  Result<> lock(const std::string& folder);
  [[nodiscard]] std::vector<Issued> list_readable(std::optional<Error>& damage) const;
  [[nodiscard]] Result<SigningKey> open_key(const Globals& globals) const;
  [[nodiscard]] Result<Issued> sign(const Holder& holder, EVP_PKEY* key, int days) const;
  [[nodiscard]] Result<> publish(const Issued& issued) const;

  std::string folder_;
  Fd lock_;
  Issuer issuer_;
  RevocationList revocations_;
};

}  // namespace pudica::cli::ca
