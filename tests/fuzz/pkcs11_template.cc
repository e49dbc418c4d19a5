// An input is a series of calls to the PKCS#11 module, with their templates and mechanisms.
#include <array>

#include "pkcs11_host.h"

namespace pudica::fuzz {
namespace {

enum Call : uint8_t { kFind, kGet, kSet, kCreate, kCopy, kGenerate, kDestroy, kOperate, kCalls };

// The token's objects, in the order in which a search finds them. New ones follow.
enum Place : uint8_t { kRsaPrivate, kRsaPublic, kLeaf, kEcPrivate, kEcPublic, kAuthority, kNew };

// Every call has all of these, and takes what it needs.
struct Arguments {
  uint8_t call = 0;
  uint8_t object = 0;
  uint8_t function = 0;
  uint8_t attribute_count = 0;
  uint32_t mechanism = 0;
};

constexpr uint16_t kNullValue = 0x8000;  // in an attribute's length
constexpr std::array<CK_FLAGS, 4> kFunctions = {CKF_SIGN, CKF_DECRYPT, CKF_ENCRYPT, CKF_VERIFY};

class Caller {
 public:
  explicit Caller(Host& host) : host_(host), objects_(host.find(Attributes({}))) {}

  void call(Input& input) {
    const auto arguments = input.next<Arguments>();
    values_.clear();
    null_places_.clear();
    while (values_.size() < arguments.attribute_count % 32U) {
      const auto type = input.next<uint32_t>();
      const auto size = input.next<uint16_t>();
      if ((size & kNullValue) != 0) null_places_.push_back(values_.size());
      values_.emplace_back(type, input.take(size % kNullValue));
    }
    const CK_OBJECT_HANDLE object = objects_[arguments.object % objects_.size()];
    Attributes given = attributes();
    switch (arguments.call % kCalls) {
      case kFind:
        find();
        break;
      case kGet:
        host_.note(C_GetAttributeValue(host_.session(), object, given.data(), given.size()));
        break;
      case kSet:
        host_.note(C_SetAttributeValue(host_.session(), object, given.data(), given.size()));
        break;
      case kCreate:
        create();
        break;
      case kCopy:
        copy(object, given);
        break;
      case kGenerate:
        host_.generate({arguments.mechanism}, Attributes({}), attributes());
        break;
      case kDestroy:
        host_.note(C_DestroyObject(host_.session(), object));
        break;
      default:
        operate(arguments, object);
        break;
    }
  }

 private:
  [[nodiscard]] Attributes attributes() const {
    Attributes made(values_);
    for (const size_t place : null_places_) made.data()[place].pValue = nullptr;
    return made;
  }

  void find() {
    for (const CK_OBJECT_HANDLE object : host_.find(attributes())) {
      for (const auto& [type, value] : values_) {
        // Those two have several spellings.
        require(type == CKA_EC_PARAMS || type == CKA_EC_POINT || host_.read(object, type) == value,
                "what is found matches the template");
      }
    }
  }

  void create() {
    const std::optional<CK_OBJECT_HANDLE> object = host_.create(attributes());
    if (!object) return;
    objects_.push_back(*object);
    for (const auto& [type, value] : values_) {
      require(type != CKA_CLASS || host_.read(*object, type).value_or(value) == value,
              "a new object is of the class that was asked for");
    }
  }

  void copy(CK_OBJECT_HANDLE original, Attributes& given) {
    CK_OBJECT_HANDLE made = CK_INVALID_HANDLE;
    if (!host_.note(C_CopyObject(host_.session(), original, given.data(), given.size(), &made)))
      return;
    objects_.push_back(made);
    host_.read_all(made);
  }

  // The first three values are the data, the mechanism's parameters and OAEP's label or EdDSA's
  // context.
  void operate(const Arguments& arguments, CK_OBJECT_HANDLE key) {
    values_.resize(std::max<size_t>(values_.size(), 3));
    Attributes blocks = attributes();
    const CK_ATTRIBUTE& parameters = blocks.data()[1];
    if (parameters.pValue != nullptr && parameters.ulValueLen == sizeof(CK_RSA_PKCS_OAEP_PARAMS)) {
      auto* oaep = static_cast<CK_RSA_PKCS_OAEP_PARAMS*>(parameters.pValue);
      oaep->pSourceData = blocks.data()[2].pValue;
      oaep->ulSourceDataLen = blocks.data()[2].ulValueLen;
    }
    if (arguments.mechanism == CKM_EDDSA && parameters.pValue != nullptr &&
        parameters.ulValueLen == sizeof(CK_EDDSA_PARAMS)) {
      auto* eddsa = static_cast<CK_EDDSA_PARAMS*>(parameters.pValue);
      eddsa->pContextData = static_cast<CK_BYTE*>(blocks.data()[2].pValue);
      eddsa->ulContextDataLen = blocks.data()[2].ulValueLen;
    }
    host_.operate(kFunctions.at(arguments.function % kFunctions.size()),
                  {arguments.mechanism, parameters.pValue, parameters.ulValueLen}, key,
                  values_[0].second);
  }

  Host& host_;
  std::vector<CK_OBJECT_HANDLE> objects_;
  Values values_;
  std::vector<size_t> null_places_;
};

bool run_templates(Input input) {
  Spoiler nothing(Input(""));
  Host host(nothing);
  Caller caller(host);
  for (int calls = 0; calls < 4 && !input.empty(); ++calls) caller.call(input);
  return host.all_succeeded();
}

std::string encode_call(Arguments arguments, const Values& values) {
  arguments.attribute_count = values.size();
  std::string bytes = bytes_of(arguments);
  for (const auto& [type, value] : values) {
    bytes += bytes_of<uint32_t>(type) + bytes_of<uint16_t>(value.size()) + value;
  }
  return bytes;
}

Seeds template_seeds() {
  const SoundTemplates& sound = SoundTemplates::get();
  const auto create = [](const Values& values) { return encode_call({kCreate}, values); };
  const auto use = [](Place key, CK_FLAGS function, uint32_t mechanism, const std::string& data,
                      const std::string& parameters = "") {
    const auto index =
        static_cast<uint8_t>(std::ranges::find(kFunctions, function) - kFunctions.begin());
    return encode_call({kOperate, key, index, 0, mechanism},
                       {{0, data}, {0, parameters}, {0, "label"}});
  };
  const std::string pss = bytes_of(CK_RSA_PKCS_PSS_PARAMS{CKM_SHA256, CKG_MGF1_SHA256, 32});
  const std::string oaep =
      bytes_of(CK_RSA_PKCS_OAEP_PARAMS{CKM_SHA256, CKG_MGF1_SHA1, CKZ_DATA_SPECIFIED});
  const std::string digest(32, 'd');
  const std::string block(128, 1);
  const std::string room(8, 0);
  const Values edwards{{CKA_CLASS, ulong_value(CKO_PUBLIC_KEY)},
                       {CKA_KEY_TYPE, ulong_value(CKK_EC_EDWARDS)},
                       {CKA_EC_PARAMS, "\23\14edwards25519"},
                       {CKA_EC_POINT, "\4\40X" + std::string(31, 'f')}};  // the base point
  return {encode_call({kFind}, {{CKA_CLASS, ulong_value(CKO_PRIVATE_KEY)}, {CKA_SIGN, {1}}}),
          encode_call({kFind}, {{CKA_LABEL, "rsa"}, {CKA_ID, "rsa"}}),
          encode_call({kFind}, {{CKA_ID, "ec"}}),
          encode_call({kGet, kRsaPrivate}, {{CKA_CLASS, room}, {CKA_MODULUS_BITS, room}}),
          encode_call({kGet, kEcPublic}, {{CKA_KEY_TYPE, room}, {CKA_LOCAL, {0}}}),
          encode_call({kGet, kAuthority}, {{CKA_CERTIFICATE_TYPE, room}, {CKA_ID, room}}),
          encode_call({kSet, kRsaPrivate}, {{CKA_LABEL, "a"}, {CKA_ID, "b"}, {CKA_DECRYPT, {0}}}),
          encode_call({kGenerate, 0, 0, 0, CKM_EC_KEY_PAIR_GEN}, sound.new_ec),
          encode_call({kGenerate, 0, 0, 0, CKM_RSA_PKCS_KEY_PAIR_GEN}, sound.new_rsa),
          encode_call({kDestroy, kLeaf}, {}) + encode_call({kDestroy, kEcPrivate}, {}),
          encode_call({kCopy, kLeaf}, {{CKA_LABEL, "a"}}) + encode_call({kDestroy, kAuthority}, {}),
          encode_call({kCopy, kAuthority}, {{CKA_TOKEN, {0}}}) +
              encode_call({kCopy, kNew}, {{CKA_TOKEN, {1}}, {CKA_ID, "b"}}),
          create(sound.ec_private),
          create(sound.rsa_private),
          create(sound.leaf),
          create(sound.authority),
          create(sound.ec_public) + use(kNew, CKF_VERIFY, CKM_ECDSA, digest),
          create(edwards) + use(kNew, CKF_VERIFY, CKM_EDDSA, "message"),
          create(sound.rsa_public) + use(kNew, CKF_ENCRYPT, CKM_RSA_PKCS_OAEP, digest, oaep),
          use(kRsaPublic, CKF_VERIFY, CKM_RSA_PKCS_PSS, digest, pss),
          use(kRsaPrivate, CKF_SIGN, CKM_SHA256_RSA_PKCS_PSS, "message", pss),
          use(kRsaPrivate, CKF_SIGN, CKM_RSA_X_509, block),
          use(kRsaPrivate, CKF_DECRYPT, CKM_RSA_PKCS_OAEP, block, oaep),
          use(kEcPrivate, CKF_SIGN, CKM_ECDSA, digest)};
}

}  // namespace

Target pkcs11_template_target() { return {template_seeds, run_templates}; }

}  // namespace pudica::fuzz
