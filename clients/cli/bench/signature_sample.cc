#include "cli/bench/signature_sample.h"

#include "shared/base/openssl.h"
#include "shared/base/text.h"
#include "shared/key_types/matching.h"

namespace pudica::cli {
namespace {

constexpr size_t kMostKept = 128;

}  // namespace

void SignatureSample::offer(std::string_view signature) {
  if (offered_++ % stride_ != 0) return;
  if (kept_.size() == kMostKept) {
    for (size_t i = 1; i < kMostKept / 2; ++i) kept_[i] = std::move(kept_[2 * i]);
    kept_.resize(kMostKept / 2);
    stride_ *= 2;
  }
  kept_.emplace_back(signature);
}

Result<> SignatureSample::verify(std::string_view public_key, const char* hash,
                                 std::string_view message) const {
  const Pkey key = parse_public_key(public_key);
  size_t wrong = 0;
  for (const std::string& signature : kept_) {
    const Owned<EVP_MD_CTX, EVP_MD_CTX_free> context(EVP_MD_CTX_new());
    PUDICA_TRY(check_openssl(key && context &&
                                 EVP_DigestVerifyInit_ex(context.get(), nullptr, hash, nullptr,
                                                         nullptr, key.get(), nullptr) == 1,
                             "read the public key"));
    if (EVP_DigestVerify(context.get(), byte_data(signature), signature.size(), byte_data(message),
                         message.size()) != 1) {
      ++wrong;
    }
  }
  if (wrong == 0) return {};
  return Error{Category::kInternal, "WRONG_SIGNATURE",
               cat(wrong, " of ", kept_.size(),
                   " sampled signatures do not verify; stop using this daemon, and test its host")};
}

}  // namespace pudica::cli
