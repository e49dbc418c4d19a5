/* Usage: token KEY_FILE CLAIMS...    Prints each claim with its HMAC-SHA256. */
#include <mbedtls/md.h>
#include <pudica/pod.h>
#include <stdio.h>
#include <string.h>

static PUDICA_SECRET unsigned char key[32];

PUDICA_POD static int authenticate(const char* claim, unsigned char tag[32]) {
  const mbedtls_md_info_t* sha256 = mbedtls_md_info_from_type(MBEDTLS_MD_SHA256);

  return mbedtls_md_hmac(sha256, key, sizeof key, (const unsigned char*)claim, strlen(claim), tag);
}

int main(int argc, char** argv) {
  if (argc < 2 || pudica_secret_read(argv[1], key, sizeof key) != sizeof key) {
    fputs("usage: token KEY_FILE CLAIMS..., with a key of 32 bytes\n", stderr);
    return 2;
  }
  if (!pudica_pod_status().transactional)
    fputs("token: the key is readable while in use\n", stderr);

  for (char** claim = argv + 2; *claim; claim++) {
    unsigned char tag[32];

    if (authenticate(*claim, tag) != 0) return 1;
    printf("%s.", *claim);
    for (size_t i = 0; i < sizeof tag; i++) printf("%02x", tag[i]);
    putchar('\n');
  }
  return 0;
}
