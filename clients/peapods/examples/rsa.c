/* Usage: rsa sign|decrypt KEY.pem < SHA256_DIGEST_OR_CIPHERTEXT > RESULT */
#include <mbedtls/pk.h>
#include <pudica/pod.h>
#include <stdio.h>
#include <string.h>

static PUDICA_SECRET mbedtls_pk_context key;

static int random_bytes(void* unused, unsigned char* out, size_t size) {
  (void)unused;
  pudica_secret_random(out, size);
  return 0;
}

PUDICA_POD static int load(const char* path) {
  unsigned char pem[3400] = {0};
  const ssize_t size = pudica_secret_read(path, pem, sizeof pem - 1);

  if (size < 0 || mbedtls_pk_parse_key(&key, pem, size + 1, NULL, 0) != 0) return -1;
  if (mbedtls_pk_get_type(&key) != MBEDTLS_PK_RSA) return -1;
  mbedtls_rsa_set_padding(mbedtls_pk_rsa(key), MBEDTLS_RSA_PKCS_V21, MBEDTLS_MD_SHA256);
  return 0; /* From here on it signs with PSS and decrypts OAEP. */
}

PUDICA_POD static int sign(const unsigned char* digest, unsigned char* out, size_t* size) {
  return mbedtls_pk_sign(&key, MBEDTLS_MD_SHA256, digest, *size, out, size, random_bytes, NULL);
}

PUDICA_POD static int decrypt(const unsigned char* in, unsigned char* out, size_t* size) {
  return mbedtls_pk_decrypt(&key, in, *size, out, size, MBEDTLS_MPI_MAX_SIZE, random_bytes, NULL);
}

int main(int argc, char** argv) {
  unsigned char in[MBEDTLS_MPI_MAX_SIZE], out[MBEDTLS_MPI_MAX_SIZE];

  if (argc != 3 || load(argv[2]) != 0) {
    fputs("usage: rsa sign|decrypt KEY.pem, with an RSA key that has no password\n", stderr);
    return 2;
  }
  size_t size = fread(in, 1, sizeof in, stdin);
  const int failure = (strcmp(argv[1], "sign") == 0 ? sign : decrypt)(in, out, &size);
  if (failure != 0) fprintf(stderr, "rsa: Mbed TLS error -%#x\n", -failure);
  return failure != 0 || fwrite(out, 1, size, stdout) != size;
}
