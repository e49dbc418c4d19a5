/* Runs Mbed TLS's own known-answer tests inside a pod, and prints the name of each that passes. */
#include <mbedtls/aes.h>
#include <mbedtls/bignum.h>
#include <mbedtls/chachapoly.h>
#include <mbedtls/ctr_drbg.h>
#include <mbedtls/ecp.h>
#include <mbedtls/gcm.h>
#include <mbedtls/sha256.h>
#include <mbedtls/sha512.h>
#include <pudica/pod.h>
#include <stdio.h>

/* The call is through a pointer, so nobody objects to the printf that `verbose` would reach. */
PUDICA_POD static int run(int (*test)(int verbose)) { return test(0); }

#define RUN(name) \
  if (run(mbedtls_##name##_self_test) == 0) puts(#name)

int main(void) {
  RUN(aes);
  RUN(chachapoly);
  RUN(ctr_drbg);
  RUN(ecp);
  RUN(gcm);
  RUN(mpi);
  RUN(sha256);
  RUN(sha512);
  return 0;
}
