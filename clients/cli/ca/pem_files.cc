#include "cli/ca/pem_files.h"

#include <openssl/pem.h>
#include <unistd.h>

#include "cli/core/der_file.h"
#include "shared/base/file.h"

namespace pudica::cli::ca {
namespace {

// `write` is one of OpenSSL's PEM writers, bound to its object.
template <typename Write>
Result<> save_pem(const std::string& path, mode_t mode, const Write& write) {
  const Owned<BIO, BIO_free> memory(BIO_new(BIO_s_secmem()));
  PUDICA_TRY(check_openssl(memory && write(memory.get()) == 1, "write PEM"));
  char* text = nullptr;
  const auto size = BIO_get_mem_data(memory.get(), &text);
  return replace_file(path, as_view(text, size), mode);
}

}  // namespace

bool file_exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

Result<Certificate> load_certificate(const std::string& path) {
  return read_der_file<Certificate>(path, d2i_X509, "a certificate");
}

Result<Pkey> load_key(const std::string& path) {
  return read_der_file<Pkey>(path, d2i_AutoPrivateKey, "an unencrypted key");
}

Result<> save_certificate(const std::string& path, X509* certificate) {
  return save_pem(path, 0644, [&](BIO* out) { return PEM_write_bio_X509(out, certificate); });
}

Result<> save_list(const std::string& path, X509_CRL* list) {
  return save_pem(path, 0644, [&](BIO* out) { return PEM_write_bio_X509_CRL(out, list); });
}

Result<> save_key(const std::string& path, EVP_PKEY* key) {
  return save_pem(path, 0600, [&](BIO* out) {
    return PEM_write_bio_PrivateKey(out, key, nullptr, nullptr, 0, nullptr, nullptr);
  });
}

}  // namespace pudica::cli::ca
