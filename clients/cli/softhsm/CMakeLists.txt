pudica_library(pudica_cli_softhsm PUBLIC pudica_client_common pudica_key_files
                                  PRIVATE pudica_pkcs11_headers)
