add_library(pudica_envelope STATIC envelope.cc private_key.cc sealing.cc)
target_link_libraries(pudica_envelope PUBLIC pudica_key_types pudica_secrets)
