#include "shared/audit/digest_set.h"

#include <cstdlib>

#include "shared/base/text.h"

namespace pudica::audit {
namespace {

constexpr int kProductBytes = 256;

// These calls fail only when memory runs out.
void insist(bool succeeded) {
  if (!succeeded) std::abort();
}

BN_CTX* scratch() {
  thread_local const BignumContext context(BN_CTX_new());
  insist(context != nullptr);
  return context.get();
}

BN_MONT_CTX* modulus() {
  static BN_MONT_CTX* const kModulus = [] {
    const Bignum prime(BN_get_rfc3526_prime_2048(nullptr));
    BN_MONT_CTX* made = BN_MONT_CTX_new();
    insist(prime && made != nullptr && BN_MONT_CTX_set(made, prime.get(), scratch()) == 1);
    return made;
  }();
  return kModulus;
}

}  // namespace

DigestSet::DigestSet() : product_(BN_new()) { insist(product_ && BN_one(product_.get()) == 1); }

void DigestSet::multiply(std::string_view factor) {
  const Bignum number(BN_bin2bn(byte_data(factor), kProductBytes, nullptr));
  insist(number && BN_to_montgomery(number.get(), number.get(), modulus(), scratch()) == 1 &&
         BN_mod_mul_montgomery(product_.get(), product_.get(), number.get(), modulus(),
                               scratch()) == 1);
}

void DigestSet::add(std::string_view digest) {
  static const EVP_MD* const kShake = EVP_MD_fetch(nullptr, "SHAKE256", nullptr);
  const Owned<EVP_MD_CTX, EVP_MD_CTX_free> hash(EVP_MD_CTX_new());
  std::string factor(kProductBytes, '\0');
  insist(hash && EVP_DigestInit_ex(hash.get(), kShake, nullptr) == 1 &&
         EVP_DigestUpdate(hash.get(), digest.data(), digest.size()) == 1 &&
         EVP_DigestFinalXOF(hash.get(), writable_data(factor), factor.size()) == 1);
  multiply(factor);
  ++count_;
}

void DigestSet::add(const DigestSet& other) {
  BIGNUM* product = product_.get();
  insist(BN_to_montgomery(product, product, modulus(), scratch()) == 1 &&
         BN_mod_mul_montgomery(product, product, other.product_.get(), modulus(), scratch()) == 1);
  count_ += other.count_;
}

void DigestSet::add_summary(uint64_t count, std::string_view product) {
  if (product.size() != kProductBytes) return;
  multiply(product);
  count_ += count;
}

std::string DigestSet::product() const {
  std::string bytes(kProductBytes, '\0');
  insist(BN_bn2binpad(product_.get(), writable_data(bytes), kProductBytes) == kProductBytes);
  return bytes;
}

}  // namespace pudica::audit
