#include "policy/certificate_names.h"

#include <openssl/x509v3.h>

#include <cctype>

#include "shared/base/openssl.h"
#include "shared/base/text.h"

namespace pudica::policy {

std::vector<std::string> names_in(const X509* certificate) {
  const Owned<GENERAL_NAMES, GENERAL_NAMES_free> all(static_cast<GENERAL_NAMES*>(
      X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr)));
  std::vector<std::string> names;
  for (int i = 0; i < sk_GENERAL_NAME_num(all.get()); ++i) {
    int type = 0;
    const auto* value = static_cast<const ASN1_STRING*>(
        GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(all.get(), i), &type));
    if (type != GEN_URI && type != GEN_DNS) continue;
    std::string name(as_view(ASN1_STRING_get0_data(value), ASN1_STRING_length(value)));
    if (name.empty() || !is_printable(name)) continue;
    if (type == GEN_DNS) {
      for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    }
    names.push_back(cat(type == GEN_URI ? "uri:" : "dns:", name));
  }
  return names;
}

}  // namespace pudica::policy
