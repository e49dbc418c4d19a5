pkg_check_modules(ARGON2 REQUIRED IMPORTED_TARGET GLOBAL libargon2)

# What writes an envelope. It needs nothing but OpenSSL, so that the PKCS#11 module can link it.
add_library(pudica_envelope STATIC envelope.cc private_key.cc sealing.cc secret.cc)
target_link_libraries(pudica_envelope PUBLIC pudica_common)

add_library(pudica_custody STATIC
  child.cc
  control_client.cc
  foreign_formats.cc
  handover.cc
  input.cc
  key_file.cc
  open_header.cc
  packet_socket.cc
  pem.cc
  plain_holder.cc
  process.cc
  slot.cc)
target_link_libraries(pudica_custody PUBLIC pudica_envelope pudica_store
                                     PRIVATE pudica_proto PkgConfig::ARGON2)

# The daemon's side of custody.
add_library(pudica_master_key STATIC ../keys/engine_holder.cc ../keys/master_key.cc)
target_link_libraries(pudica_master_key PUBLIC pudica_custody pudica_signer)

add_library(pudica_control STATIC ../api/control.cc)
target_link_libraries(pudica_control PUBLIC pudica_master_key PRIVATE pudica_proto)
