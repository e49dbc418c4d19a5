add_library(pudica_keys STATIC catalog.cc checks.cc digest.cc factory.cc key_row.cc lifecycle.cc
                               operation.cc padding.cc public_key.cc)
target_link_libraries(pudica_keys PUBLIC pudica_signer pudica_store PRIVATE pudica_proto)
