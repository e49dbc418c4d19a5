// Certificates, revocation lists and unencrypted keys, each in a file of its own.
#pragma once

#include <string>

#include "cli/ca/x509.h"

namespace pudica::cli::ca {

bool file_exists(const std::string& path);

Result<Certificate> load_certificate(const std::string& path);
Result<Pkey> load_key(const std::string& path);

Result<> save_certificate(const std::string& path, X509* certificate);
Result<> save_list(const std::string& path, X509_CRL* list);
Result<> save_key(const std::string& path, EVP_PKEY* key);  // for its owner alone

}  // namespace pudica::cli::ca
