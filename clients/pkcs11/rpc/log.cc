#include "pkcs11/rpc/log.h"

#include <fcntl.h>
#include <unistd.h>

#include <ctime>

#include "shared/base/file.h"
#include "shared/base/text.h"

namespace pudica::pkcs11 {

void log_line(const std::string& destination, std::string_view message) {
  if (destination.empty()) return;
  Fd file;
  if (destination != "stderr") {
    file = Fd(open(destination.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600));
  }
  const std::string line = cat(format_time(std::time(nullptr)), " pudica-pkcs11[", getpid(),
                               "]: ", printable(message), "\n");
  static_cast<void>(write_all(file.valid() ? file.get() : STDERR_FILENO, line, "the log"));
}

}  // namespace pudica::pkcs11
