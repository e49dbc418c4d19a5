# The code under test is compiled here, optimised whatever the build's type.
set(unseal ${PROJECT_SOURCE_DIR}/daemon/unseal)
add_executable(share_timing share_timing.cc ${unseal}/base32.cc ${unseal}/shamir.cc)
target_compile_options(share_timing PRIVATE -O2)
target_link_libraries(share_timing PRIVATE pudica_secrets)
