// pudica audit key | verify
#include "cli/core/json.h"
#include "cli/monitor/audit_digests.h"
#include "cli/monitor/audit_source.h"
#include "cli/monitor/commands.h"
#include "shared/base/text.h"

namespace pudica::cli {
namespace {

struct VerifyArguments {
  audit::VerifyOptions options;
  std::vector<std::string> key_files;
  std::string through;
  bool strict = false;
  std::string digest_file;
  UseFilter uses;
};

Result<std::vector<std::string>> load_keys(const Globals& globals,
                                           const std::vector<std::string>& files) {
  if (!files.empty()) return read_audit_keys(files);
  Result<std::string> key = audit_key_of_daemon(globals);
  if (key.ok()) return std::vector{*key};
  return Error{key.error().category, key.error().reason,
               cat(key.error().message, "; or give the audit key with --key")};
}

Json json_of(const std::vector<audit::RecordRange>& ranges) {
  Json list = Json::array();
  for (const auto& [first, last] : ranges) list.push_back({{"first", first}, {"last", last}});
  return list;
}

Json json_of(const audit::Verdict& verdict, bool ok) {
  const audit::ChainVerdict& history = verdict.history;
  return {{"ok", ok},
          {"problems", verdict.problems},
          {"first", verdict.records.first},
          {"last", verdict.records.last},
          {"files", verdict.files},
          {"checkpoints", verdict.checkpoints},
          {"signed_through", verdict.signed_through},
          {"signed_hash", verdict.signed_hash},
          {"signed_time", verdict.signed_time},
          {"uncovered", json_of(verdict.uncovered)},
          {"torn_end", verdict.torn_end},
          {"history",
           {{"first", history.records.first},
            {"last", history.records.last},
            {"files", history.files},
            {"uncovered", json_of(history.uncovered)},
            {"copied_unsigned", json_of(history.copied_unsigned)}}}};
}

std::string text_of_history(const audit::Verdict& verdict) {
  const audit::ChainVerdict& history = verdict.history;
  if (history.records.first == 0) {
    return verdict.pruned.history.sequence > 0 ? "Its history was not checked.\n" : "";
  }
  std::string text = cat("Its history is whole: ", describe(history.records), ".\n");
  for (const audit::RecordRange& range : history.uncovered) {
    text += cat("Unsigned in the history: ", describe(range), ".\n");
  }
  for (const audit::RecordRange& range : history.copied_unsigned) {
    text += cat("Unsigned in the log when they were pruned: ", describe(range), ".\n");
  }
  return text;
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
  if (verdict.torn_end) text += "The last line is unfinished, and was left out.\n";
  return text + text_of_history(verdict);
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
  const bool compares = !arguments.digest_file.empty();
  const UseFilter& uses = arguments.uses;
  if (compares ? uses.key_id.empty() : uses != UseFilter()) {
    return usage_error(
        "--digests needs --key-id, and --key-id, --who, --since and --until need it");
  }
  audit::DigestSet held;
  audit::DigestSet logged;
  if (compares) {
    held = PUDICA_TRY(read_digests(arguments.digest_file));
    arguments.options.visit = [&](const audit::RecordView& record) { uses.add(record, logged); };
  }
  arguments.options.public_keys = PUDICA_TRY(load_keys(globals, arguments.key_files));
  const audit::Verdict verdict = PUDICA_TRY(audit::verify_log(arguments.options));
  const bool same_digests = held.count() == logged.count() && held.product() == logged.product();
  std::string failure;
  if (!verdict.problems.empty()) {
    failure = cat("the audit log does not verify: ", verdict.problems.front());
  } else if (verdict.checkpoints == 0) {
    failure = "the log has no checkpoint, so nothing vouches for it; an unsealed daemon adds one";
  } else if (arguments.strict && (!verdict.uncovered.empty() || verdict.torn_end ||
                                  !verdict.history.uncovered.empty())) {
    failure = "part of the log is unsigned, which --strict does not allow";
  } else if (!same_digests) {
    failure = cat("the ", held.count(), " digests in ", quote(arguments.digest_file),
                  " are not those of the ", logged.count(), " uses in the log");
  }
  Json json = json_of(verdict, failure.empty());
  std::string text = text_of(verdict);
  if (compares) {
    json["digests"] = {{"given", held.count()}, {"logged", logged.count()}, {"same", same_digests}};
    if (failure.empty()) text += cat("The digests are those of its ", logged.count(), " uses.\n");
  }
  PUDICA_TRY(globals.json ? print_json(json) : print(text));
  if (failure.empty()) return {};
  return Error{Category::kDataLoss, "AUDIT_UNSOUND", failure};
}

}  // namespace

void add_audit_commands(Command top) {
  Command audit = top.command("audit", "Check and search the audit log");
  Command key = audit.command("key", "Print the public key that verifies the audit log");
  const auto output = std::make_shared<std::string>();
  key.option("-o,--output", *output, "Write here, not to standard output").placeholder("OUT");
  key.action([output](const Globals& globals) -> Result<> {
    const std::string pem = to_pem("PUBLIC KEY", PUDICA_TRY(audit_key_of_daemon(globals)));
    if (globals.json && output->empty()) return print_json({{"public_key", pem}});
    return write_output(*output, pem);
  });

  auto arguments = std::make_shared<VerifyArguments>();
  Command command = audit.command("verify", "Find edited, dropped and reordered records");
  add_audit_source_options(command, arguments->options, arguments->key_files);
  command
      .option("--through", arguments->through, "Fail unless this record is still there, and signed")
      .placeholder("N:HASH");
  command.flag("--strict", arguments->strict, "Fail if any record is unsigned");
  command
      .option("--digests", arguments->digest_file,
              "Fail unless a key's uses are of exactly these digests, one a line in hex")
      .placeholder("FILE");
  UseFilter& uses = arguments->uses;
  command.option("--key-id", uses.key_id, "The key that --digests is about").placeholder("ID");
  command.option("--who", uses.who, "Compare only this caller's uses").placeholder("NAME");
  command.option("--since", uses.since, "Compare from this time on, as 2026-03-01T12:00 in UTC")
      .placeholder("TIME");
  command.option("--until", uses.until, "Compare up to this time").placeholder("TIME");
  command.action([arguments](const Globals& globals) { return verify(globals, *arguments); });
}

}  // namespace pudica::cli
