#include "common/http2/credentials.h"

#include <openssl/x509v3.h>
#include <sys/stat.h>

#include <system_error>

#include "shared/base/text.h"

namespace pudica::client {
namespace {

using Context = Owned<SSL_CTX, SSL_CTX_free>;

std::string version_of(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return "none;";
  return cat(status.st_ino, ",", status.st_ctim.tv_sec, ",", status.st_ctim.tv_nsec, ";");
}

Result<> check_loaded(int result, std::string_view setting, const std::string& path) {
  if (result == 1) return {};
  return Error{Category::kInvalidArgument, "BAD_CLIENT_CONFIG",
               cat("cannot use ", quote(path), " as ", setting, ": ", openssl_reason())};
}

Result<Context> load(const TlsSettings& files) {
  ERR_clear_error();
  Context owner(SSL_CTX_new(TLS_client_method()));
  SSL_CTX* context = owner.get();
  constexpr std::string_view kHttp2 = "\x02h2";
  PUDICA_TRY(check_openssl(
      context != nullptr && SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) == 1 &&
          SSL_CTX_set_alpn_protos(context, byte_data(kHttp2), kHttp2.size()) == 0,
      "set up TLS"));
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  // OpenSSL would otherwise ask for an encrypted key's password on the host's terminal.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return -1; });

  PUDICA_TRY(check_loaded(SSL_CTX_load_verify_file(context, files.ca.c_str()), "tls_ca", files.ca));
  PUDICA_TRY(check_loaded(SSL_CTX_use_certificate_chain_file(context, files.cert.c_str()),
                          "tls_cert", files.cert));
  PUDICA_TRY(check_loaded(SSL_CTX_use_PrivateKey_file(context, files.key.c_str(), SSL_FILETYPE_PEM),
                          "tls_key", files.key));
  PUDICA_TRY(check_loaded(SSL_CTX_check_private_key(context), "tls_key", files.key));
  return owner;
}

}  // namespace

std::string openssl_reason() {
  const unsigned long error = ERR_peek_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(error)) return std::generic_category().message(ERR_GET_REASON(error));
  const char* reason = ERR_reason_error_string(error);
  return reason != nullptr ? reason : "no reason given";
}

Result<> Credentials::refresh() {
  const std::scoped_lock lock(mutex_);
  std::string versions =
      version_of(settings_.ca) + version_of(settings_.cert) + version_of(settings_.key);
  if (versions == file_versions_) return {};
  Result<Context> loaded = load(settings_);
  if (!loaded.ok()) return context_ ? Result<>() : loaded.error();
  context_ = *std::move(loaded);
  file_versions_ = std::move(versions);
  return {};
}

Result<Ssl> Credentials::new_client(const Endpoint& endpoint) {
  PUDICA_TRY(refresh());
  const std::scoped_lock lock(mutex_);
  Ssl ssl(SSL_new(context_.get()));
  PUDICA_TRY(check_openssl(ssl != nullptr, "start TLS"));
  SSL_set_connect_state(ssl.get());
  std::string name = settings_.server_name.empty() ? endpoint.host : settings_.server_name;
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl.get()), name.c_str()) != 1) {
    SSL_set_hostflags(ssl.get(), X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    PUDICA_TRY(check_openssl(SSL_set1_host(ssl.get(), name.c_str()) == 1 &&
                                 SSL_set_tlsext_host_name(ssl.get(), name.data()) == 1,
                             "name the server"));
  }
  return ssl;
}

}  // namespace pudica::client
