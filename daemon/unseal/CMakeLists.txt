pkg_check_modules(ARGON2 REQUIRED IMPORTED_TARGET GLOBAL libargon2)

add_library(pudica_unseal STATIC child.cc control_client.cc handover.cc open_header.cc
                                 packet_socket.cc plain_holder.cc slot.cc)
target_link_libraries(pudica_unseal PUBLIC pudica_envelope pudica_store
                                    PRIVATE pudica_proto PkgConfig::ARGON2)
