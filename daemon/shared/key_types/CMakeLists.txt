add_library(pudica_key_types STATIC digest.cc public_key.cc)
target_link_libraries(pudica_key_types PUBLIC pudica_base)
