pudica_library(pudica_pkcs11_token PUBLIC pudica_pkcs11_rpc pudica_pkcs11_headers
                                   PRIVATE pudica_envelope)
target_compile_definitions(pudica_pkcs11_token PRIVATE PUDICA_VERSION_MAJOR=${PROJECT_VERSION_MAJOR}
                                                       PUDICA_VERSION_MINOR=${PROJECT_VERSION_MINOR})
