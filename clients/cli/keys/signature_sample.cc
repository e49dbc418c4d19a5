#include "cli/keys/signature_sample.h"

#include <algorithm>

#include "shared/base/openssl.h"
#include "shared/base/text.h"

namespace pudica::cli {
namespace {

constexpr size_t kMostKept = 128;

}  // namespace

void SignatureSample::offer(const std::string& signature) {
  if (offered_++ % stride_ != 0) return;
  if (kept_.size() == kMostKept) {
    for (size_t i = 1; i < kMostKept / 2; ++i) kept_[i] = std::move(kept_[2 * i]);
    kept_.resize(kMostKept / 2);
    stride_ *= 2;
  }
  kept_.push_back(signature);
}

Result<> SignatureSample::verify(std::string_view public_key, std::string_view digest) const {
  const uint8_t* cursor = byte_data(public_key);
  const Pkey key(d2i_PUBKEY(nullptr, &cursor, std::ssize(public_key)));
  const PkeyContext context(key ? EVP_PKEY_CTX_new(key.get(), nullptr) : nullptr);
  PUDICA_TRY(check_openssl(context && EVP_PKEY_verify_init(context.get()) == 1 &&
                               EVP_PKEY_CTX_set_signature_md(context.get(), EVP_sha256()) == 1,
                           "read the public key"));
  const auto wrong = std::ranges::count_if(kept_, [&](const std::string& signature) {
    return EVP_PKEY_verify(context.get(), byte_data(signature), signature.size(), byte_data(digest),
                           digest.size()) != 1;
  });
  if (wrong == 0) return {};
  return Error{Category::kInternal, "WRONG_SIGNATURE",
               cat(wrong, " of ", kept_.size(),
                   " sampled signatures do not verify; stop using this daemon, and test its host")};
}

}  // namespace pudica::cli
