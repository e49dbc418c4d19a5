#define OPENSSL_SUPPRESS_DEPRECATED  // RSA is the short way to check bare numbers.
#include "reference.h"

#include <openssl/evp.h>
#include <openssl/kdf.h>
#include <openssl/params.h>
#include <openssl/rsa.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <optional>
#include <stdexcept>

namespace reference {
namespace {

void require(bool holds, const char* what) {
  if (!holds) throw std::runtime_error(what);
}

uint8_t* data(Bytes& bytes) { return reinterpret_cast<uint8_t*>(bytes.data()); }
const uint8_t* data(const Bytes& bytes) { return reinterpret_cast<const uint8_t*>(bytes.data()); }
int length(const Bytes& bytes) { return static_cast<int>(bytes.size()); }

template <typename T>
Bytes bytes_of(const T& object) {
  return {reinterpret_cast<const char*>(&object), sizeof(object)};
}

template <typename T>
auto owned(T* object, void (*release)(T*)) {
  return std::unique_ptr<T, void (*)(T*)>(object, release);
}

BN_CTX* context() {
  static const auto instance = owned(BN_CTX_new(), BN_CTX_free);
  return instance.get();
}

Bytes record_keys(const Bytes& root, const pudica_record_header& header) {
  static constexpr std::array kLabels{"", "signing", "imports", "rotates"};
  return derive(root, kLabels.at(header.purpose), bytes_of(header.identifier));
}

std::string hex_of(const Number& number) {
  char* digits = BN_bn2hex(number.get());
  std::string hex(digits);
  OPENSSL_free(digits);
  return hex;
}

// An emulator takes minutes to find primes, so a native run can leave them in $PUDICA_TEST_PRIMES.
class KnownPrimes {
 public:
  KnownPrimes() {
    const char* path = std::getenv("PUDICA_TEST_PRIMES");
    if (path == nullptr) return;
    std::ifstream earlier(path);
    for (std::string search, prime; earlier >> search >> prime;)
      primes_[search] = Number::from_hex(prime);
    file_.open(path, std::ios::app);
  }

  [[nodiscard]] std::optional<Number> find(const std::string& search) const {
    const auto found = primes_.find(search);
    return found == primes_.end() ? std::nullopt : std::optional(found->second);
  }

  void add(const std::string& search, const Number& prime) {
    primes_[search] = prime;
    file_ << search << ' ' << hex_of(prime) << '\n';
  }

 private:
  std::map<std::string, Number> primes_;
  std::ofstream file_;
};

KnownPrimes& known_primes() {
  static KnownPrimes primes;
  return primes;
}

}  // namespace

Number::Number(uint64_t value) : value_(BN_new(), BN_free) { BN_set_word(get(), value); }

Number Number::from_big_endian(const Bytes& bytes) {
  Number number;
  BN_bin2bn(data(bytes), length(bytes), number.get());
  return number;
}

Number Number::from_little_endian(const Bytes& bytes) {
  return from_big_endian({bytes.rbegin(), bytes.rend()});
}

Number Number::from_hex(const std::string& hex) {
  Number number;
  BIGNUM* target = number.get();
  require(BN_hex2bn(&target, hex.c_str()) != 0, "not hexadecimal");
  return number;
}

Number Number::power_of_two(int exponent) {
  Number number;
  BN_set_bit(number.get(), exponent);
  return number;
}

Bytes Number::big_endian(size_t size) const {
  Bytes bytes(size, 0);
  require(BN_bn2binpad(get(), data(bytes), length(bytes)) >= 0, "the number does not fit");
  return bytes;
}

Bytes Number::little_endian(size_t size) const {
  const Bytes bytes = big_endian(size);
  return {bytes.rbegin(), bytes.rend()};
}

Number Number::power(const Number& exponent, const Number& modulus) const {
  Number result;
  BN_mod_exp(result.get(), get(), exponent.get(), modulus.get(), context());
  return result;
}

Number Number::inverse(const Number& modulus) const {
  Number result;
  return BN_mod_inverse(result.get(), get(), modulus.get(), context()) != nullptr ? result : 0;
}

Number operator+(const Number& a, const Number& b) {
  Number sum;
  BN_add(sum.get(), a.get(), b.get());
  return sum;
}

Number operator-(const Number& a, const Number& b) {
  Number difference;
  BN_sub(difference.get(), a.get(), b.get());
  return difference;
}

Number operator*(const Number& a, const Number& b) {
  Number product;
  BN_mul(product.get(), a.get(), b.get(), context());
  return product;
}

Number operator/(const Number& a, const Number& b) {
  Number quotient;
  BN_div(quotient.get(), nullptr, a.get(), b.get(), context());
  return quotient;
}

Number operator%(const Number& a, const Number& b) {
  Number remainder;
  BN_nnmod(remainder.get(), a.get(), b.get(), context());
  return remainder;
}

bool operator==(const Number& a, const Number& b) { return BN_cmp(a.get(), b.get()) == 0; }

bool operator<(const Number& a, const Number& b) { return BN_cmp(a.get(), b.get()) < 0; }

Bytes random_bytes(Random& random, size_t size) {
  Bytes bytes(size, 0);
  std::generate(bytes.begin(), bytes.end(), [&] { return static_cast<char>(random()); });
  return bytes;
}

Number random_below(Random& random, const Number& limit) {
  return Number::from_big_endian(random_bytes(random, limit.size() + 8)) % limit;
}

Bytes cmac(const Bytes& key, const Bytes& message) {
  Bytes tag(PUDICA_TAG_SIZE, 0);
  require(EVP_Q_mac(nullptr, "CMAC", nullptr, "AES-256-CBC", nullptr, key.data(), key.size(),
                    data(message), message.size(), data(tag), tag.size(), nullptr) != nullptr,
          "CMAC failed");
  return tag;
}

Bytes derive(const Bytes& root, const std::string& label, const Bytes& context) {
  const auto kdf = owned(EVP_KDF_fetch(nullptr, "KBKDF", nullptr), EVP_KDF_free);
  const auto state = owned(EVP_KDF_CTX_new(kdf.get()), EVP_KDF_CTX_free);
  std::array<Bytes, 5> values{"CMAC", "AES-256-CBC", root, label, context};
  const std::array parameters{
      OSSL_PARAM_construct_utf8_string("mac", values[0].data(), 0),
      OSSL_PARAM_construct_utf8_string("cipher", values[1].data(), 0),
      OSSL_PARAM_construct_octet_string("key", values[2].data(), root.size()),
      OSSL_PARAM_construct_octet_string("salt", values[3].data(), label.size()),
      OSSL_PARAM_construct_octet_string("info", values[4].data(), context.size()),
      OSSL_PARAM_construct_end()};
  Bytes keys(64, 0);
  require(EVP_KDF_derive(state.get(), data(keys), keys.size(), parameters.data()) == 1,
          "KBKDF failed");
  return keys;
}

Bytes counter_mode(const Bytes& key, const Bytes& text) {
  const auto state = owned(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free);
  const Bytes zero(16, 0);
  Bytes result(text.size(), 0);
  int written = 0;
  require(EVP_EncryptInit(state.get(), EVP_aes_256_ctr(), data(key), data(zero)) == 1 &&
              EVP_EncryptUpdate(state.get(), data(result), &written, data(text), length(text)) == 1,
          "CTR failed");
  return result;
}

pudica_master_info MasterKey::info() const {
  pudica_master_info info{.epoch = epoch};
  std::memcpy(info.check, derive(key, "checked", Bytes(16, 0)).data(), sizeof(info.check));
  return info;
}

Key MasterKey::as_next() const {
  return {PUDICA_SHAPE_MASTER_KEY, bytes_of(info()), key, PUDICA_PURPOSE_NEXT_MASTER};
}

Bytes MasterKey::seal(const Key& plain, Random& random) const {
  pudica_record_header header{.magic = {'P', 'D', 'K', 'R'},
                              .version = 1,
                              .purpose = static_cast<uint8_t>(plain.purpose),
                              .shape = static_cast<uint8_t>(plain.shape),
                              .bound = plain.bound,
                              .epoch = epoch};
  for (uint8_t& byte : header.identifier) byte = static_cast<uint8_t>(random());
  const Bytes keys = record_keys(key, header);
  const Bytes body = bytes_of(header) + plain.public_part + counter_mode(keys, plain.private_part);
  return body + cmac(keys.substr(32), body);
}

Key MasterKey::open(const Bytes& record) const {
  pudica_record_header header{};
  require(record.size() > sizeof(header), "the record is too short");
  std::memcpy(&header, record.data(), sizeof(header));
  const pudica_record_layout at = pudica_record_layout_of(header.shape);
  const Bytes keys = record_keys(key, header);
  require(header.epoch == epoch, "the record names another epoch");
  require(cmac(keys.substr(32), record.substr(0, at.tag_offset)) == record.substr(at.tag_offset),
          "the record's tag is wrong");
  return {static_cast<pudica_shape>(header.shape),
          record.substr(at.public_offset, at.private_offset - at.public_offset),
          counter_mode(keys, record.substr(at.private_offset, at.tag_offset - at.private_offset)),
          static_cast<pudica_purpose>(header.purpose), header.bound};
}

// Trial division and one Fermat test: a composite would only make the tests fail.
bool RsaKey::is_likely_prime(const Number& candidate) {
  for (BN_ULONG divisor = 3; divisor < 4000; divisor += 2)
    if (BN_mod_word(candidate.get(), divisor) == 0) return candidate == divisor;
  return Number(2).power(candidate - 1, candidate) == 1;
}

Number RsaKey::prime_from(Number start, bool upwards, const Number& e) {
  const std::string search = hex_of(start) + (upwards ? "+" : "-") + hex_of(e);
  if (const auto prime = known_primes().find(search)) return *prime;
  while (!is_likely_prime(start) || e.inverse(start - 1) == 0)
    start = upwards ? start + 2 : start - 2;
  known_primes().add(search, start);
  return start;
}

RsaKey RsaKey::generate(Random& random, int p_bits, int q_bits, const Number& e) {
  const auto prime = [&](int bits) {
    const Number quarter = Number::power_of_two(bits - 3);
    return prime_from((quarter * 6) + (random_below(random, quarter) * 2) + 1, true, e);
  };
  return {prime(p_bits), prime(q_bits), e};
}

Number RsaKey::d() const {
  Number common;
  BN_gcd(common.get(), (p - 1).get(), (q - 1).get(), context());
  return e.inverse((p - 1) * (q - 1) / common);
}

bool RsaKey::passes_openssl_check() const {
  const auto copy = [](const Number& number) { return BN_dup(number.get()); };
  const auto key = owned(RSA_new(), RSA_free);
  RSA_set0_key(key.get(), copy(n()), copy(e), copy(d()));
  RSA_set0_factors(key.get(), copy(p), copy(q));
  RSA_set0_crt_params(key.get(), copy(d() % (p - 1)), copy(d() % (q - 1)), copy(q.inverse(p)));
  return RSA_check_key(key.get()) == 1;
}

Number RsaKey::sign(const Number& message) const {
  return message.power(e.inverse((p - 1) * (q - 1)), n());
}

Key RsaKey::plain(pudica_shape at_least) const {
  const size_t size = std::max<size_t>(pudica_record_layout_of(at_least).field_size,
                                       (std::max(p.size(), q.size()) + 63) / 64 * 64);
  const Number helper = Number::power_of_two(24 * static_cast<int>(size));
  Key key{static_cast<pudica_shape>(PUDICA_SHAPE_RSA_2048 + ((size - 128) / 64)),
          n().little_endian(2 * size) + e.little_endian(2 * size)};
  for (const Number& field :
       {p, q, e.inverse(p - 1), e.inverse(q - 1), helper % p, helper % q, q.inverse(p)})
    key.private_part += field.little_endian(size);
  return key;
}

Bytes RsaKey::envelope_for(const Key& carried, Random& random) const {
  const pudica_envelope_header header{.magic = {'P', 'D', 'K', 'E'}, .version = 1};
  const Number z = random_below(random, n());
  MasterKey transport{.epoch = 0};
  for (const uint64_t half : {1, 2})
    transport.key +=
        cmac(Bytes(32, 0), Number(half).little_endian(16) + z.little_endian(PUDICA_KEM_SIZE));
  return bytes_of(header) + z.power(e, n()).little_endian(PUDICA_KEM_SIZE) +
         transport.seal(carried, random);
}

}  // namespace reference
