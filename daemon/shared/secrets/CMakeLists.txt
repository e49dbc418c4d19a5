add_library(pudica_secrets STATIC input.cc process.cc secret.cc)
target_link_libraries(pudica_secrets PUBLIC pudica_base)
