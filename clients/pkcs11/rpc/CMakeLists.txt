pkg_check_modules(NGHTTP2 REQUIRED IMPORTED_TARGET libnghttp2)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

pudica_library(pudica_pkcs11_rpc PUBLIC pudica_client_common pudica_envelope PkgConfig::NGHTTP2)
target_include_directories(pudica_pkcs11_rpc SYSTEM PUBLIC ${PROTOZERO_INCLUDE_DIR})
