add_subdirectory(schemes)

pudica_library(pudica_keys PUBLIC pudica_schemes pudica_signer pudica_store
                           PRIVATE pudica_envelope pudica_proto)
