#include "cli/agent/certificates.h"

#include <algorithm>
#include <filesystem>

#include "shared/base/text.h"
#include "shared/key_files/pem.h"
#include "shared/key_files/ssh_key_types.h"
#include "shared/secrets/input.h"

namespace pudica::cli::agent {
namespace {

constexpr std::string_view kCertificateType = "-cert-v01@openssh.com";
constexpr size_t kMaxCertificateFileSize = size_t{64} * 1024;
constexpr size_t kMaxFilesInFolder = 1024;

Error unusable(const std::string& path, std::string_view flaw) {
  return {Category::kInvalidArgument, "BAD_CHAIN", cat(quote(path), " ", flaw)};
}

// "TYPE BASE64 COMMENT"
std::optional<SshCertificate> certificate_on(std::string_view line) {
  const size_t mark = line.find(kCertificateType);
  if (mark == std::string_view::npos || line.substr(0, mark).find('#') != std::string_view::npos) {
    return std::nullopt;
  }
  line.remove_prefix(mark + kCertificateType.size());
  line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
  const std::optional<Secret> blob = decode_base64(line.substr(0, line.find_first_of(" \t")));
  return blob ? parse_certificate(blob->view()) : std::nullopt;
}

}  // namespace

std::optional<SshCertificate> parse_certificate(std::string_view blob) {
  ssh::Reader fields(blob);
  std::string_view type = fields.string();
  if (!type.ends_with(kCertificateType)) return std::nullopt;
  type.remove_suffix(kCertificateType.size());
  const ssh::KeyForm* form = ssh::key_form_named(type);
  if (form == nullptr) return std::nullopt;

  SshCertificate certificate{.blob = std::string(blob), .key = ssh::string(type)};
  fields.string();  // nonce
  for (size_t i = 0; i < form->family.public_field_count; ++i) {
    certificate.key += ssh::string(fields.string());
  }
  fields.uint64();  // serial
  fields.uint32();  // for a user or a host
  fields.string();  // key ID
  fields.string();  // principals
  fields.uint64();  // valid after
  certificate.valid_before = fields.uint64();
  fields.string();  // critical options
  fields.string();  // extensions
  fields.string();  // reserved
  fields.string();  // the authority's key
  fields.string();  // its signature
  if (!fields.finished()) return std::nullopt;
  return certificate;
}

Result<std::vector<SshCertificate>> read_certificates(const std::string& path) {
  std::error_code failure;
  // A pipe could hold up the request for good.
  if (!std::filesystem::is_regular_file(path, failure)) {
    if (failure) return system_error(cat("cannot read ", quote(path)), failure.value());
    return unusable(path, "is not a regular file; give the file that `ssh-keygen -s` wrote");
  }
  // It may be a private key, named by mistake.
  const Secret text = as_utf8(PUDICA_TRY(read_secret_file(path, kMaxCertificateFileSize)).view());
  std::vector<SshCertificate> certificates;
  for (std::string_view rest = text.view(); !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find_first_of("\r\n"));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    if (auto certificate = certificate_on(line)) certificates.push_back(*std::move(certificate));
  }
  if (!certificates.empty()) return certificates;
  return unusable(path,
                  "holds no whole SSH certificate for an RSA, ECDSA or Ed25519 key; give the file "
                  "that `ssh-keygen -s` wrote");
}

Result<std::vector<std::string>> certificate_files_in(const std::string& folder) {
  std::vector<std::string> paths;
  std::error_code failure;
  for (std::filesystem::directory_iterator entry(folder, failure), end; !failure && entry != end;
       entry.increment(failure)) {
    if (!entry->path().native().ends_with("-cert.pub")) continue;
    if (paths.size() == kMaxFilesInFolder) {
      return unusable(folder, cat("has more than ", kMaxFilesInFolder,
                                  " certificates; name those to offer with --certificate"));
    }
    paths.push_back(entry->path());
  }
  if (failure) return system_error(cat("cannot read ", quote(folder)), failure.value());
  std::ranges::sort(paths);
  return paths;
}

}  // namespace pudica::cli::agent
