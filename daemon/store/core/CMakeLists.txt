add_library(pudica_store_core STATIC authenticator.cc formats.cc)
target_link_libraries(pudica_store_core PUBLIC pudica_base PRIVATE pudica_proto)
