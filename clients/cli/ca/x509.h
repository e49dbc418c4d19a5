// Makes the certificates and revocation lists of a small CA.
#pragma once

#include <openssl/x509v3.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "cli/ca/signing_key.h"

namespace pudica::cli::ca {

using GeneralNames = Owned<GENERAL_NAMES, GENERAL_NAMES_free>;

// Who a certificate is for.
struct Holder {
  std::string common_name;
  std::vector<std::string> uris;
  std::vector<std::string> dns_names;
  std::vector<std::string> addresses;
  bool server = false;  // A server's certificate is no good as a client's, nor the other way round.

  bool operator==(const Holder&) const = default;
};

struct Issuer {
  Certificate certificate;
  SigningKey key;
};

// As a grant names them, and then the addresses.
std::vector<std::string> names_of(const Holder& holder);
Result<GeneralNames> alternative_names(const Holder& holder);

// `value` is as in OpenSSL's configuration files.
bool add_extension(X509* certificate, X509* issuer, int nid, const char* value);

// It has a serial number, dates and the key, and neither names nor a signature.
Result<Certificate> blank_certificate(EVP_PKEY* key, int days);

Result<Issuer> make_issuer(const std::string& common_name, int days, SigningKey key);

// It ends no later than the issuer's own.
Result<Certificate> make_certificate(const Issuer& issuer, const Holder& holder, EVP_PKEY* key,
                                     int days);

// `previous`, which may be null, and `revoked` as well. It lasts as long as the issuer does, so
// that no one has to refresh it.
Result<RevocationList> make_revocation_list(const Issuer& issuer, X509_CRL* previous,
                                            std::span<X509* const> revoked);

bool is_revoked(X509_CRL* list, X509* certificate);
Holder holder_of(X509* certificate);
int64_t expiry_of(const X509* certificate);

}  // namespace pudica::cli::ca
