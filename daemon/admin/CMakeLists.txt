add_library(pudica_admin STATIC control_server.cc engine_holder.cc master_key.cc)
target_link_libraries(pudica_admin PUBLIC pudica_signer pudica_unseal PRIVATE pudica_proto)
