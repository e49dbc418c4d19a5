#include "pkcs11_host.h"

#include <array>
#include <cstdlib>

#include "pkcs11_daemon.h"
#include "samples.h"

namespace pudica::fuzz {

Attributes::Attributes(const Values& values) {
  for (const auto& [type, value] : values) {
    list_.push_back({type, blocks_.emplace_back(value.begin(), value.end()).data(), value.size()});
  }
}

const SoundTemplates& SoundTemplates::get() {
  static const SoundTemplates templates = [] {
    const Samples& samples = Samples::get();
    const auto object = [](CK_OBJECT_CLASS object_class, CK_KEY_TYPE type, Values more) {
      more.insert(more.end(), {{CKA_CLASS, ulong_value(object_class)},
                               {CKA_KEY_TYPE, ulong_value(type)},
                               {CKA_TOKEN, {object_class != CKO_PUBLIC_KEY}},
                               {CKA_LABEL, type == CKK_RSA ? "rsa" : "ec"}});
      return more;
    };
    const auto certificate = [&](const Certificate& which) {
      return object(CKO_CERTIFICATE, CKK_RSA, {{CKA_VALUE, to_der(i2d_X509, which.get())}});
    };
    const Values::value_type curve{CKA_EC_PARAMS, *from_hex("06082a8648ce3d030107")};
    Values rsa;
    for (const auto& [type, name] : Values{{CKA_MODULUS, "n"},
                                           {CKA_PUBLIC_EXPONENT, "e"},
                                           {CKA_PRIVATE_EXPONENT, "d"},
                                           {CKA_PRIME_1, "rsa-factor1"},
                                           {CKA_PRIME_2, "rsa-factor2"},
                                           {CKA_EXPONENT_1, "rsa-exponent1"},
                                           {CKA_EXPONENT_2, "rsa-exponent2"},
                                           {CKA_COEFFICIENT, "rsa-coefficient1"}}) {
      rsa.emplace_back(type, number_of(samples.rsa, name.c_str()));
    }
    return SoundTemplates{
        object(CKO_PRIVATE_KEY, CKK_EC, {curve, {CKA_VALUE, number_of(samples.ec, "priv")}}),
        object(CKO_PRIVATE_KEY, CKK_RSA, rsa),
        object(CKO_PUBLIC_KEY, CKK_EC, {curve, {CKA_EC_POINT, "\4A" + point_of(samples.ec)}}),
        object(CKO_PUBLIC_KEY, CKK_RSA, {rsa[0], rsa[1]}),
        certificate(samples.leaf),
        certificate(samples.authority),
        object(CKO_PRIVATE_KEY, CKK_EC, {curve, {CKA_SENSITIVE, {1}}, {CKA_SIGN, {1}}}),
        object(CKO_PRIVATE_KEY, CKK_RSA,
               {{CKA_MODULUS_BITS, ulong_value(2048)}, rsa[1], {CKA_DECRYPT, {1}}})};
  }();
  return templates;
}

Host::Host(Spoiler& spoil) : spoil_(spoil) {
  setenv("PUDICA_CLIENT_CONFIG", "/dev/null", 1);
  setenv("PUDICA_ENDPOINT", "unix:scripted", 1);
  setenv("PUDICA_TIMEOUT", "3600", 1);
  start_daemon(spoil);
  require(C_Initialize(nullptr) == CKR_OK && C_OpenSession(0, CKF_SERIAL_SESSION | CKF_RW_SESSION,
                                                           nullptr, nullptr, &session_) == CKR_OK,
          "a session opens");
}

Host::~Host() { require(C_Finalize(nullptr) == CKR_OK, "the module ends"); }

bool Host::note(CK_RV result) {
  // The module answers so for an exception, and a host then gives the token up.
  require(result != CKR_GENERAL_ERROR && result != CKR_HOST_MEMORY, "every failure is foreseen");
  all_succeeded_ = all_succeeded_ && result == CKR_OK;
  return result == CKR_OK;
}

std::vector<CK_OBJECT_HANDLE> Host::find(Attributes wanted) {
  if (!note(C_FindObjectsInit(session_, wanted.data(), wanted.size()))) return {};
  std::vector<CK_OBJECT_HANDLE> found(8);
  CK_ULONG count = 0;
  require(C_FindObjects(session_, found.data(), found.size(), &count) == CKR_OK &&
              C_FindObjectsFinal(session_) == CKR_OK,
          "a search that has begun ends");
  found.resize(count);
  return found;
}

std::optional<std::string> Host::read(CK_OBJECT_HANDLE object, CK_ATTRIBUTE_TYPE type) const {
  CK_ATTRIBUTE attribute{type, nullptr, 0};
  const CK_RV result = C_GetAttributeValue(session_, object, &attribute, 1);
  require(result != CKR_GENERAL_ERROR, "every failure is foreseen");
  if (result != CKR_OK) return std::nullopt;
  std::vector<char> value(attribute.ulValueLen);
  attribute.pValue = value.data();
  require(C_GetAttributeValue(session_, object, &attribute, 1) == CKR_OK &&
              attribute.ulValueLen == value.size(),
          "an attribute is as long as announced");
  return std::string(value.begin(), value.end());
}

void Host::read_all(CK_OBJECT_HANDLE object) const {
  for (const CK_ATTRIBUTE_TYPE type : std::initializer_list<CK_ATTRIBUTE_TYPE>{
           CKA_LABEL, CKA_SUBJECT, CKA_ISSUER, CKA_SERIAL_NUMBER, CKA_PUBLIC_KEY_INFO, CKA_SIGN,
           CKA_MODULUS_BITS, CKA_ALLOWED_MECHANISMS}) {
    static_cast<void>(read(object, type));
  }
  if (const std::optional<std::string> point = read(object, CKA_EC_POINT)) {
    const size_t header = point->size() < 0x82 ? 2 : 3;  // P-521's has a long length.
    require(static_cast<uint8_t>(point->at(header - 1)) + header == point->size(),
            "CKA_EC_POINT is one OCTET STRING");
  }
  if (read(object, CKA_CLASS) == ulong_value(CKO_PRIVATE_KEY)) {
    require(!read(object, CKA_VALUE) && !read(object, CKA_PRIME_1), "no secret can be read");
  }
}

std::optional<CK_OBJECT_HANDLE> Host::create(Attributes attributes) {
  CK_OBJECT_HANDLE object = CK_INVALID_HANDLE;
  if (!note(C_CreateObject(session_, attributes.data(), attributes.size(), &object))) return {};
  read_all(object);
  return object;
}

void Host::generate(CK_MECHANISM mechanism, Attributes for_public, Attributes for_private) {
  std::array<CK_OBJECT_HANDLE, 2> pair{};
  note(C_GenerateKeyPair(session_, &mechanism, for_public.data(), for_public.size(),
                         for_private.data(), for_private.size(), &pair[0], &pair[1]));
}

void Host::operate(CK_FLAGS function, CK_MECHANISM mechanism, CK_OBJECT_HANDLE key,
                   std::string_view input) {
  std::vector<CK_BYTE> in(input.begin(), input.end());
  if (function == CKF_VERIFY) {
    if (!note(C_VerifyInit(session_, &mechanism, key))) return;
    std::vector<CK_BYTE> signature(read(key, CKA_MODULUS).value_or(std::string(64, 0)).size(), 1);
    const CK_RV verdict =
        C_Verify(session_, in.data(), in.size(), signature.data(), signature.size());
    if (verdict != CKR_SIGNATURE_INVALID) note(verdict);
    return;
  }
  auto [begin, finish] = std::pair(&C_SignInit, &C_Sign);
  if (function == CKF_DECRYPT) std::tie(begin, finish) = std::pair(&C_DecryptInit, &C_Decrypt);
  if (function == CKF_ENCRYPT) std::tie(begin, finish) = std::pair(&C_EncryptInit, &C_Encrypt);
  CK_ULONG size = 0;
  if (!note(begin(session_, &mechanism, key)) ||
      !note(finish(session_, in.data(), in.size(), nullptr, &size))) {
    return;
  }
  std::vector<CK_BYTE> out(size + (size == 0 ? 1 : 0));
  const CK_ULONG announced = size;
  const CK_RV result = finish(session_, in.data(), in.size(), out.data(), &size);
  // A daemon can give any return value's name as the reason of a refusal.
  require(result != CKR_BUFFER_TOO_SMALL || spoil_.changed(kTrailer),
          "the announced room is enough");
  require(!note(result) || size == announced || function == CKF_DECRYPT,
          "a signature is as long as announced");
}

}  // namespace pudica::fuzz
