// A program that uses the PKCS#11 module, and holds it to the standard's rules on buffers.
#pragma once

#include <list>
#include <optional>

#include "fuzz.h"
#include "pkcs11/token/cryptoki.h"

namespace pudica::fuzz {

using Values = std::vector<std::pair<CK_ATTRIBUTE_TYPE, std::string>>;

// Each value has a heap block of just its size, so that ASan sees the first byte too many.
class Attributes {
 public:
  explicit Attributes(const Values& values);

  CK_ATTRIBUTE* data() { return list_.data(); }
  [[nodiscard]] CK_ULONG size() const { return list_.size(); }

 private:
  std::list<std::vector<char>> blocks_;
  std::vector<CK_ATTRIBUTE> list_;
};

// Templates that the scripted daemon's token takes.
struct SoundTemplates {
  Values ec_private, rsa_private, ec_public, rsa_public, leaf, authority, new_ec, new_rsa;

  static const SoundTemplates& get();
};

// From C_Initialize to C_Finalize, with one session and a scripted daemon.
class Host {
 public:
  explicit Host(Spoiler& spoil);
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  ~Host();

  // Whether a call succeeded.
  bool note(CK_RV result);
  [[nodiscard]] bool all_succeeded() const { return all_succeeded_; }
  [[nodiscard]] CK_SESSION_HANDLE session() const { return session_; }

  std::vector<CK_OBJECT_HANDLE> find(Attributes wanted);
  [[nodiscard]] std::optional<std::string> read(CK_OBJECT_HANDLE object,
                                                CK_ATTRIBUTE_TYPE type) const;
  void read_all(CK_OBJECT_HANDLE object) const;
  std::optional<CK_OBJECT_HANDLE> create(Attributes attributes);
  void generate(CK_MECHANISM mechanism, Attributes for_public, Attributes for_private);

  // `function` is CKF_SIGN, CKF_DECRYPT, CKF_ENCRYPT or CKF_VERIFY.
  void operate(CK_FLAGS function, CK_MECHANISM mechanism, CK_OBJECT_HANDLE key,
               std::string_view input);

 private:
  const Spoiler& spoil_;
  CK_SESSION_HANDLE session_ = CK_INVALID_HANDLE;
  bool all_succeeded_ = true;
};

inline std::string ulong_value(CK_ULONG number) { return bytes_of(number); }

}  // namespace pudica::fuzz
