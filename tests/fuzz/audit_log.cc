// The audit log: a caller's text going in, and an edited file being verified.
#include "fuzz.h"
#include "samples.h"
#include "shared/audit/format.h"
#include "shared/audit/verify.h"

namespace pudica::fuzz {
namespace {

enum AuditSite : uint8_t { kLogFile, kLine, kCallerText, kAuditSites };

std::string audit_signature(std::string_view statement) {
  const PkeyContext context(EVP_PKEY_CTX_new(Samples::get().ec.get(), nullptr));
  const std::string digest = sha256(statement);
  std::string signature(72, 0);
  size_t size = signature.size();
  require(EVP_PKEY_sign_init(context.get()) == 1 &&
              EVP_PKEY_sign(context.get(), writable_data(signature), &size, byte_data(digest),
                            digest.size()) == 1,
          "OpenSSL signs");
  return signature.substr(0, size);
}

std::vector<std::string> write_log(const std::string& caller_text) {
  constexpr std::string_view kTime = "2026-03-01T12:00:00.000000Z";
  std::string lines;
  audit::ChainHead head;
  const auto add = [&](const audit::RecordBody& body) {
    audit::append_record(lines, head, kTime, body);
  };
  for (int run = 0; run < 2; ++run) {
    add(audit::RecordBody("start"));
    add(audit::RecordBody("call").add("who", caller_text).add("action", "Sign"));
    add(audit::RecordBody("prune").add("through", uint64_t{0}));
    add(audit::checkpoint_body(head, audit_signature(audit::checkpoint_statement(head, kTime))));
  }
  lines.pop_back();
  return split(lines, '\n');
}

bool run_audit_log(Input input) {
  Spoiler spoil(input);
  const std::vector<std::string> lines = write_log(spoil(kCallerText, "uid:0 \"é\""));
  std::string file;
  for (const std::string& line : lines) {
    require(is_printable(line), "a record is one printable line");
    file += spoil(kLine, line + "\n");
  }
  file = spoil(kLogFile, file);

  static const std::string key = to_der(i2d_PUBKEY, Samples::get().ec.get());
  const auto verdict = audit::verify_log({.paths = {file_with(file)}, .public_keys = {key}});
  const bool sound = succeeded(verdict) && verdict->problems.empty();
  require(sound || spoil.changed(kLine) || spoil.changed(kLogFile), "no caller spoils the log");
  if (!sound) return false;
  const auto covered = static_cast<ptrdiff_t>(verdict->signed_through);
  require(covered <= std::ssize(lines) &&
              file.starts_with(join({lines.begin(), lines.begin() + covered}, "\n")),
          "signed records are as they were written");
  return covered > 0;
}

Seeds audit_log_seeds() {
  Seeds seeds;
  Spoiler::add_seeds(seeds, "", kAuditSites);
  return seeds;
}

}  // namespace

Target audit_log_target() { return {audit_log_seeds, run_audit_log}; }

}  // namespace pudica::fuzz
