#include "keys/schemes/digest_info.h"

#include "shared/base/openssl.h"
#include "shared/base/text.h"

namespace pudica::keys {
namespace {

constexpr size_t kMostBareBytes = 64;

bool is_digest_info(std::string_view input) {
  const uint8_t* next = byte_data(input);
  const Owned<X509_SIG, X509_SIG_free> info(
      d2i_X509_SIG(nullptr, &next, static_cast<long>(input.size())));
  // Encoding it again shows up trailing bytes, and the freedoms of BER.
  if (!info || to_der(i2d_X509_SIG, info.get()) != input) return false;
  const X509_ALGOR* algorithm = nullptr;
  const ASN1_OCTET_STRING* digest = nullptr;
  X509_SIG_get0(info.get(), &algorithm, &digest);
  const ASN1_OBJECT* name = nullptr;
  int parameters = 0;
  X509_ALGOR_get0(&name, &parameters, nullptr, algorithm);
  const EVP_MD* hash = EVP_get_digestbyobj(name);
  return hash != nullptr && EVP_MD_get_size(hash) == ASN1_STRING_length(digest) &&
         (parameters == V_ASN1_NULL || parameters == V_ASN1_UNDEF);
}

}  // namespace

Result<> check_digest_info(const PublicKey& key, std::string_view input) {
  // Whoever chooses a third of the signed number can forge. Only a weak key is that short.
  const size_t most = std::min(kMostBareBytes, (key.bytes() / 3) - 1);
  if (input.size() <= most || is_digest_info(input)) return {};
  ERR_clear_error();
  return Error{
      Category::kInvalidArgument, "BAD_DIGEST",
      cat("these ", input.size(), " bytes are no DigestInfo, and strict_digest_info takes ", most,
          " bare bytes at most; sign their hash, or allow the key raw")};
}

}  // namespace pudica::keys
