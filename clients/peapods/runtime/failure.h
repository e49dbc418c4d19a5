/* A pod cannot be undone and its type has no room for an error, so a failure ends the program. */
#ifndef PUDICA_PEAPODS_RUNTIME_FAILURE_H
#define PUDICA_PEAPODS_RUNTIME_FAILURE_H

/* Writes one line to standard error, and aborts. */
_Noreturn void pudica_pod_fail(const char* format, ...) __attribute__((format(printf, 1, 2)));

#endif
