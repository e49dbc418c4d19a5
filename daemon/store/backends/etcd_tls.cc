#include "store/backends/etcd_tls.h"

#include <openssl/pem.h>

#include "shared/base/file.h"
#include "shared/base/openssl.h"
#include "shared/base/text.h"

namespace pudica::store {
namespace {

constexpr size_t kMaxPemSize = size_t{1} << 20;

Error bad_config(std::string message) {
  ERR_clear_error();
  return {Category::kInvalidArgument, "BAD_CONFIG", std::move(message)};
}

// Returns the file's first `Object`, and leaves its text, from the first block on, in `pem`.
template <typename Object>
Result<Object> load(const std::string& path, std::string_view what, auto parse, std::string& pem) {
  pem = PUDICA_TRY(read_file(path, kMaxPemSize));
  pem.erase(0, pem.find("-----BEGIN "));
  const Owned<BIO, BIO_free> reader(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())));
  pem_password_cb* const no_password = [](char*, int, int, void*) { return -1; };
  if (Object object{parse(reader.get(), nullptr, no_password, nullptr)}) return object;
  return bad_config(cat(quote(path), " holds no ", what, " in PEM; convert it with openssl"));
}

}  // namespace

Result<EtcdTls> read_etcd_tls(const Options& options) {
  if (options.etcd_certificate.empty() != options.etcd_key.empty() ||
      (options.etcd_ca.empty() && !options.etcd_key.empty())) {
    return bad_config("a client certificate for etcd needs etcd_certificate, etcd_key and etcd_ca");
  }
  EtcdTls tls;
  if (options.etcd_ca.empty()) return tls;
  // Given nothing, gRPC would trust the system's CAs.
  PUDICA_TRY(load<Certificate>(options.etcd_ca, "certificate", PEM_read_bio_X509, tls.ca));
  if (options.etcd_key.empty()) return tls;

  const Certificate certificate = PUDICA_TRY(load<Certificate>(
      options.etcd_certificate, "certificate", PEM_read_bio_X509, tls.certificate));
  const Pkey key =
      PUDICA_TRY(load<Pkey>(options.etcd_key, "unencrypted key", PEM_read_bio_PrivateKey, tls.key));
  if (X509_check_private_key(certificate.get(), key.get()) == 1) return tls;
  return bad_config("etcd_key is not the key of the first certificate in etcd_certificate");
}

}  // namespace pudica::store
