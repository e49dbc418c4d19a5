#include "keys/checks.h"

#include <algorithm>

#include "shared/base/openssl.h"
#include "shared/base/text.h"
#include "shared/envelope/terms.h"
#include "shared/key_types/matching.h"

namespace pudica::keys {
namespace {

constexpr size_t kMaxLabelSize = 255;
constexpr size_t kMaxPkcs11NameSize = 1024;
constexpr size_t kMaxRequestIdSize = 128;
constexpr size_t kMaxChainLength = 16;
constexpr size_t kMaxChainBytes = 65536;
constexpr double kMaxRate = 1e9;

Error invalid(std::string reason, std::string message) {
  return {Category::kInvalidArgument, std::move(reason), std::move(message)};
}

Result<> check_chain_size(const std::vector<std::string>& chain) {
  size_t bytes = 0;
  for (const std::string& certificate : chain) bytes += certificate.size();
  if (chain.size() <= kMaxChainLength && bytes <= kMaxChainBytes) return {};
  return invalid("BAD_CHAIN", cat("a chain may have ", kMaxChainLength, " certificates and ",
                                  kMaxChainBytes, " bytes, not ", chain.size(), " and ", bytes));
}

// Null unless `der` is one certificate and nothing more.
Certificate parse_whole_certificate(std::string_view der) {
  const uint8_t* next = byte_data(der);
  Certificate certificate(d2i_X509(nullptr, &next, static_cast<long>(der.size())));
  ERR_clear_error();
  if (next != byte_data(der) + der.size()) certificate.reset();
  return certificate;
}

Result<> check_chain(const std::vector<std::string>& chain, const Key& key) {
  for (size_t i = 0; i < chain.size(); ++i) {
    const Certificate certificate = parse_whole_certificate(chain[i]);
    if (!certificate) {
      return invalid("BAD_CHAIN", cat("item ", i + 1, " of the chain is no certificate in DER"));
    }
    if (i == 0 && !certifies(certificate.get(), parse_public_key(key.public_key.der).get())) {
      ERR_clear_error();
      return invalid("BAD_CHAIN", cat("the chain's first certificate is not for key ",
                                      quote(key.id), "; put the key's own first"));
    }
  }
  return {};
}

}  // namespace

Result<> check_id(std::string_view id) { return check_key_id(id); }

Result<> check_label(std::string_view label) {
  if (!label.empty() && label.size() <= kMaxLabelSize && is_printable(label)) return {};
  return invalid("BAD_LABEL", cat(quote(label), " is no label: use 1 to ", kMaxLabelSize,
                                  " bytes of UTF-8 without control characters"));
}

Result<> check_pkcs11_names(const Pkcs11Names& names) {
  const size_t size = std::max(names.label.value_or("").size(), names.id.value_or("").size());
  if (size <= kMaxPkcs11NameSize) return {};
  return invalid("BAD_PARAMETERS",
                 cat("a CKA_LABEL, or the CKA_ID of a public key or certificate, ", "has at most ",
                     kMaxPkcs11NameSize, " bytes, not ", size));
}

Result<> check_certificate(std::string_view der) {
  if (der.size() <= kMaxChainBytes && parse_whole_certificate(der)) return {};
  return invalid("BAD_PARAMETERS",
                 cat("give one X.509 certificate in DER, of at most ", kMaxChainBytes, " bytes"));
}

Result<> check_request_id(std::string_view request_id) {
  if (request_id.size() <= kMaxRequestIdSize) return {};
  return invalid("BAD_PARAMETERS", cat("a request ID has at most ", kMaxRequestIdSize, " bytes"));
}

Result<> check_not_deleted(const Key& key) {
  if (key.destroy_time == 0) return {};
  return Error{Category::kFailedPrecondition, "KEY_DELETED",
               cat("key ", quote(key.id), " is deleted; until ", format_time(key.destroy_time),
                   ", `pudica key restore ", key.id, "` brings it back")};
}

Result<> check_edit(const Edit& edit) {
  if (edit.label) PUDICA_TRY(check_label(*edit.label));
  PUDICA_TRY(check_pkcs11_names({edit.pkcs11_label}));
  if (edit.public_key_names) PUDICA_TRY(check_pkcs11_names(*edit.public_key_names));
  if (edit.certificate_names) PUDICA_TRY(check_pkcs11_names(*edit.certificate_names));
  if (edit.chain) PUDICA_TRY(check_chain_size(*edit.chain));
  if (edit.pkcs11_id && edit.pkcs11_id->size() > kMaxPkcs11IdSize) {
    return invalid("BAD_PARAMETERS", cat("a CKA_ID has at most ", kMaxPkcs11IdSize, " bytes"));
  }
  if (edit.rate && !(*edit.rate >= 0 && *edit.rate <= kMaxRate)) {
    return invalid("BAD_PARAMETERS", "a rate is from 0, for no limit, to a billion a second");
  }
  return {};
}

Result<> check_new_key(const NewKey& request) {
  PUDICA_TRY(check_id(request.id));
  PUDICA_TRY(check_request_id(request.request_id));
  if (request.session && request.settings.sets_names_or_chain()) {
    return invalid("BAD_PARAMETERS", "a session key takes no label, CKA_ID or chain");
  }
  return check_edit(request.settings);
}

Result<> apply(const Edit& edit, Key& key) {
  if (edit.chain) PUDICA_TRY(check_chain(*edit.chain, key));
  const Algorithm& algorithm = key.public_key.type->algorithm;
  if (!algorithm.decrypts && (edit.allowed.value_or(0) & ~bit(Operation::kSign)) != 0) {
    return invalid("BAD_PARAMETERS", cat("an ", algorithm.name,
                                         " key can only sign; decrypt and raw need an RSA key"));
  }
  key.label = edit.label.value_or(key.label);
  key.pkcs11_id = edit.pkcs11_id.value_or(key.pkcs11_id);
  key.chain = edit.chain.value_or(key.chain);
  if (edit.certificate_names && key.chain.empty()) {
    return invalid("BAD_CHAIN", cat("key ", quote(key.id), " has no certificate to name"));
  }
  if (edit.label || edit.pkcs11_label) key.pkcs11_label = edit.pkcs11_label;
  key.public_key_names = edit.public_key_names.value_or(key.public_key_names);
  if (edit.certificate_names) key.certificate_names = edit.certificate_names;
  key.allowed = edit.allowed.value_or(key.allowed);
  key.limits = {.rate = edit.rate.value_or(key.limits.rate),
                .burst = edit.burst.value_or(key.limits.burst),
                .in_flight = edit.in_flight.value_or(key.limits.in_flight),
                .daily = edit.daily.value_or(key.limits.daily)};
  return {};
}

}  // namespace pudica::keys
