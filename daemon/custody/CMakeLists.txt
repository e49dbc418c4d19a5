# What writes an envelope. It needs nothing but OpenSSL, so that the PKCS#11 module can link it.
add_library(pudica_envelope STATIC envelope.cc private_key.cc sealing.cc secret.cc)
target_link_libraries(pudica_envelope PUBLIC pudica_common)

add_library(pudica_custody STATIC foreign_formats.cc input.cc key_file.cc pem.cc process.cc)
target_link_libraries(pudica_custody PUBLIC pudica_envelope)
