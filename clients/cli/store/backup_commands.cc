// pudica backup, pudica store verify: the daemon's passes over its whole store.
#include <sys/stat.h>
#include <unistd.h>

#include "cli/core/client.h"
#include "cli/core/json.h"
#include "cli/store/commands.h"
#include "pudica/v1/store.pb.h"
#include "shared/base/staged_file.h"
#include "shared/base/text.h"

namespace pudica::cli {
namespace {

struct BackupArguments {
  std::string path;
  bool force = false;
};

Json json_of(const v1::StoreReport& report) {
  return {{"records", report.total_records()},
          {"damaged", report.total_records() - report.good_records()},
          {"problems", std::vector(report.problems().begin(), report.problems().end())}};
}

Result<> fail_if_damaged(const v1::StoreReport& report, std::string_view advice) {
  if (report.problems().empty()) return {};
  for (const std::string& problem : report.problems()) notice(problem);
  return Error{Category::kDataLoss, "STORE_DAMAGED",
               cat("the store is damaged, and ", report.good_records(), " of its ",
                   report.total_records(), " records are good; ", advice)};
}

Result<> verify(const Globals& globals) {
  Client client = PUDICA_TRY(Client::connect(globals));
  ProgressMeter meter("Records checked");
  v1::VerifyStoreResponse response;
  PUDICA_TRY(client.stream("VerifyStore", v1::VerifyStoreRequest(), response, [&] {
    return meter.callback()(response.report().good_records(), response.report().total_records());
  }));
  meter.clear();

  const v1::StoreReport& report = response.report();
  if (globals.json) PUDICA_TRY(print_json(json_of(report)));
  PUDICA_TRY(fail_if_damaged(
      report, "make a backup of the rest now, and see docs/guide/unseal-and-backup.md"));
  if (globals.json) return {};
  return print(cat("The store is sound: ", report.good_records(),
                   " records, their index and the anchor.\n"));
}

Result<v1::StoreReport> download(const Globals& globals, int fd, std::string_view name) {
  Client client = PUDICA_TRY(Client::connect(globals));
  ProgressMeter meter("Records written");
  v1::BackupResponse response;
  PUDICA_TRY(client.stream("Backup", v1::BackupRequest(), response, [&] {
    meter.show(response.report().good_records(), response.report().total_records());
    return write_all(fd, response.data(), name);
  }));
  return response.report();
}

// `path` is a whole backup or as it was before.
Result<v1::StoreReport> download_to_file(const Globals& globals, const BackupArguments& arguments) {
  const std::string& path = arguments.path;
  if (struct stat found{}; lstat(path.c_str(), &found) == 0) {
    if (!S_ISREG(found.st_mode))
      return usage_error(cat(quote(path), " is not a file; use - for a stream"));
    if (!arguments.force) {
      return Error{Category::kAlreadyExists, "FILE_EXISTS",
                   cat(quote(path), " exists already; choose another name, or add --force")};
    }
  }
  StagedFile file(path);
  PUDICA_TRY(file.open(0600));
  v1::StoreReport report = PUDICA_TRY(download(globals, file.fd(), path));
  // The file that is there may hold the only good copy of what is damaged now.
  if (access(path.c_str(), F_OK) == 0) {
    PUDICA_TRY(fail_if_damaged(report, cat(quote(path), " is kept, so choose another name")));
  }
  PUDICA_TRY(file.publish());
  return report;
}

Result<> backup(const Globals& globals, const BackupArguments& arguments) {
  const bool to_file = arguments.path != "-";
  const v1::StoreReport report =
      PUDICA_TRY(to_file ? download_to_file(globals, arguments)
                         : download(globals, STDOUT_FILENO, "standard output"));
  if (to_file && globals.json) PUDICA_TRY(print_json(json_of(report)));
  PUDICA_TRY(fail_if_damaged(report, "the backup holds those alone, so keep the older ones"));
  if (!to_file || globals.json) return {};
  return print(cat("Wrote ", report.good_records(), " records to ", quote(arguments.path), ".\n"));
}

}  // namespace

void add_backup_commands(Command top) {
  top.command("store")
      .command("verify", "Check every record, the index and the anchor")
      .action(verify);

  Command command = top.command("backup", "Write the store to one encrypted file");
  const auto arguments = std::make_shared<BackupArguments>();
  command.option("FILE", arguments->path, "The new file, or - for standard output").required();
  command.flag("--force", arguments->force, "Replace FILE if it exists");
  command.details("The secret of any slot of this moment opens it: see `pudica restore`.");
  command.action([=](const Globals& globals) { return backup(globals, *arguments); });
}

}  // namespace pudica::cli
