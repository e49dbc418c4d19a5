// pudica audit key | verify
#include "cli/core/client.h"
#include "cli/core/der_file.h"
#include "cli/core/json.h"
#include "cli/monitor/commands.h"
#include "pudica/v1/status.pb.h"
#include "shared/audit/verify.h"

namespace pudica::cli {
namespace {

struct VerifyArguments {
  audit::VerifyOptions options;
  std::vector<std::string> key_files;
  std::string through;
  bool strict = false;
};

Result<std::string> key_of_daemon(const Globals& globals) {
  const auto status = PUDICA_TRY(call<v1::Status>(globals, "GetStatus", v1::GetStatusRequest()));
  if (!status.audit_public_key().empty()) return status.audit_public_key();
  return Error{Category::kUnavailable, "SEALED",
               "the daemon shows its audit key only while it is unsealed; run `pudica unseal`"};
}

Result<std::vector<std::string>> load_keys(const Globals& globals,
                                           const std::vector<std::string>& files) {
  std::vector<std::string> keys;
  for (const std::string& file : files) {
    const Pkey key = PUDICA_TRY(read_der_file<Pkey>(file, d2i_PUBKEY, "a public key"));
    keys.push_back(to_der(i2d_PUBKEY, key.get()));
  }
  if (!keys.empty()) return keys;
  Result<std::string> key = key_of_daemon(globals);
  if (key.ok()) return std::vector{*key};
  return Error{key.error().category, key.error().reason,
               cat(key.error().message, "; or give the audit key with --key")};
}

Json json_of(const audit::Verdict& verdict, bool ok) {
  Json uncovered = Json::array();
  for (const auto& [first, last] : verdict.uncovered) {
    uncovered.push_back({{"first", first}, {"last", last}});
  }
  return {{"ok", ok},
          {"problems", verdict.problems},
          {"first", verdict.records.first},
          {"last", verdict.records.last},
          {"files", verdict.files},
          {"checkpoints", verdict.checkpoints},
          {"signed_through", verdict.signed_through},
          {"signed_hash", verdict.signed_hash},
          {"signed_time", verdict.signed_time},
          {"uncovered", uncovered},
          {"torn_end", verdict.torn_end}};
}

std::string text_of(const audit::Verdict& verdict) {
  if (!verdict.problems.empty()) return join(verdict.problems, "\n") + "\n";
  std::string text = cat("The chain is whole: ", describe(verdict.records), " in ", verdict.files,
                         verdict.files == 1 ? " file.\n" : " files.\n");
  if (verdict.checkpoints > 0) {
    text += cat("Signed through ", verdict.signed_through, ":", printable(verdict.signed_hash),
                " at ", printable(verdict.signed_time), ".\n");
  }
  for (const audit::RecordRange& range : verdict.uncovered) {
    const bool at_end = range.last >= verdict.signed_through;
    text += cat(at_end ? "No checkpoint covers yet: " : "Left unsigned by an earlier run: ",
                describe(range), ".\n");
  }
  return verdict.torn_end ? text + "The last line is unfinished, and was left out.\n" : text;
}

Result<> verify(const Globals& globals, VerifyArguments arguments) {
  if (!arguments.through.empty()) {
    const std::vector<std::string> parts = split(arguments.through, ':');
    arguments.options.through = parse_number(parts.front()).value_or(0);
    arguments.options.through_hash = to_hex(from_hex(parts.back()).value_or(""));
    if (parts.size() != 2 || arguments.options.through == 0 ||
        arguments.options.through_hash.size() != 64) {
      return usage_error("--through takes N:HASH, as an earlier `audit verify` printed it");
    }
  }
  arguments.options.public_keys = PUDICA_TRY(load_keys(globals, arguments.key_files));
  const audit::Verdict verdict = PUDICA_TRY(audit::verify_log(arguments.options));
  std::string failure;
  if (!verdict.problems.empty()) {
    failure = cat("the audit log does not verify: ", verdict.problems.front());
  } else if (verdict.checkpoints == 0) {
    failure = "the log has no checkpoint, so nothing vouches for it; an unsealed daemon adds one";
  } else if (arguments.strict && (!verdict.uncovered.empty() || verdict.torn_end)) {
    failure = "part of the log is unsigned, which --strict does not allow";
  }
  PUDICA_TRY(globals.json ? print_json(json_of(verdict, failure.empty()))
                          : print(text_of(verdict)));
  if (failure.empty()) return {};
  return Error{Category::kDataLoss, "AUDIT_UNSOUND", failure};
}

}  // namespace

void add_audit_commands(Command top) {
  Command audit = top.command("audit", "Check the audit log");
  audit.command("key", "Print the public key that verifies the audit log")
      .action([](const Globals& globals) -> Result<> {
        const std::string pem = to_pem("PUBLIC KEY", PUDICA_TRY(key_of_daemon(globals)));
        return globals.json ? print_json({{"public_key", pem}}) : print(pem);
      });

  auto arguments = std::make_shared<VerifyArguments>();
  audit::VerifyOptions& options = arguments->options;
  constexpr Range<double> kRecords{1, 9e15};
  Command command = audit.command("verify", "Find edited, dropped and reordered records");
  command.option("PATH", options.paths, "The log's folder, or its files").required();
  command.option("--key", arguments->key_files, "The audit key; without it the daemon is asked")
      .placeholder("FILE");
  command.number("--from", options.from, kRecords, "Expect no record before this one");
  command
      .option("--through", arguments->through, "Fail unless this record is still there, and signed")
      .placeholder("N:HASH");
  command.flag("--strict", arguments->strict, "Fail if any record is unsigned");
  command.action([arguments](const Globals& globals) { return verify(globals, *arguments); });
}

}  // namespace pudica::cli
