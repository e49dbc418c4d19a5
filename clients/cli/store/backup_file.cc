#include "cli/store/backup_file.h"

#include <fcntl.h>
#include <unistd.h>

#include "shared/base/text.h"

namespace pudica::cli {

Result<unseal::BackupFile> open_backup_file(const std::string& path, const SecretSource& secret,
                                            ProgressMeter& meter) {
  const bool is_piped = path == "-";
  if (is_piped && !secret.is_given()) {
    return usage_error("with the backup on standard input, give --passphrase-file or --share-file");
  }
  return unseal::BackupFile{
      is_piped ? Fd(dup(STDIN_FILENO)) : PUDICA_TRY(open_file(path, O_RDONLY)), quote(path),
      meter.callback()};
}

}  // namespace pudica::cli
