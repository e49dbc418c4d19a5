#include "peapods/runtime/failure.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Not through stderr, whose lock a signal or a fork may have left taken. */
void pudica_pod_fail(const char* format, ...) {
  char message[1024];
  va_list arguments;

  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  dprintf(STDERR_FILENO, "pudica: %s\n", message);
  abort();
}
