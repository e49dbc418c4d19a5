#include "cli/monitor/audit_source.h"

#include <fcntl.h>

#include "cli/core/client.h"
#include "cli/core/der_file.h"
#include "pudica/v1/status.pb.h"
#include "shared/audit/line_reader.h"

namespace pudica::cli {

void add_audit_source_options(Command& command, audit::VerifyOptions& options,
                              std::vector<std::string>& key_files) {
  constexpr Range<double> kRecords{1, 9e15};
  command.option("PATH", options.paths, "The log's folder, or its files").required();
  command.option("--key", key_files, "The audit key; without it the daemon is asked")
      .placeholder("FILE");
  command.number("--from", options.from, kRecords, "Expect no record before this one");
  command.number("--history-from", options.history_from, kRecords,
                 "Leave out the history's records before this one");
}

Result<std::string> audit_key_of_daemon(const Globals& globals) {
  const auto status = PUDICA_TRY(call<v1::Status>(globals, "GetStatus", v1::GetStatusRequest()));
  if (!status.audit_public_key().empty()) return status.audit_public_key();
  return Error{Category::kUnavailable, "SEALED",
               "the daemon shows its audit key only while it is unsealed; run `pudica unseal`"};
}

Result<std::vector<std::string>> read_audit_keys(const std::vector<std::string>& files) {
  std::vector<std::string> keys;
  for (const std::string& file : files) {
    // The shell's own pipes have a writer. A named one or a terminal could keep us waiting.
    const bool from_shell = file == "-" || file == "/dev/stdin" || file.starts_with("/dev/fd/") ||
                            file.starts_with("/proc/self/fd/");
    if (!from_shell) PUDICA_TRY(audit::open_regular_file(file, O_RDONLY));
    const Pkey key = PUDICA_TRY(read_der_file<Pkey>(file, d2i_PUBKEY, "a public key"));
    keys.push_back(to_der(i2d_PUBKEY, key.get()));
  }
  return keys;
}

}  // namespace pudica::cli
