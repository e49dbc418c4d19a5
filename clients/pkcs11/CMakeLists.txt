pkg_check_modules(NGHTTP2 REQUIRED IMPORTED_TARGET libnghttp2)
pkg_check_modules(LIBCRYPTO REQUIRED libcrypto)
find_path(NSS_PARENT_DIR nss/pkcs11f.h REQUIRED)
find_path(NSPR_INCLUDE_DIR prtypes.h PATH_SUFFIXES nspr nspr4 REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

add_library(pudica_pkcs11_headers INTERFACE)
target_include_directories(pudica_pkcs11_headers SYSTEM INTERFACE ${NSS_PARENT_DIR} ${NSPR_INCLUDE_DIR})

# The module has a private copy of OpenSSL. With the host's, it would meet the host's default
# engine, which may be this very module, and would lose its state when the host cleans up.
find_library(STATIC_SSL libssl.a REQUIRED)
find_library(STATIC_CRYPTO libcrypto.a REQUIRED)
list(REMOVE_ITEM LIBCRYPTO_STATIC_LIBRARIES crypto)

file(GLOB sources CONFIGURE_DEPENDS entry/*.cc rpc/*.cc token/*.cc)
add_library(pudica-pkcs11 MODULE ${sources})
set_target_properties(pudica-pkcs11 PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_include_directories(pudica-pkcs11 SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
target_compile_definitions(pudica-pkcs11 PRIVATE PUDICA_VERSION_MAJOR=${PROJECT_VERSION_MAJOR}
                                                 PUDICA_VERSION_MINOR=${PROJECT_VERSION_MINOR})
# The archives come before the shared OpenSSL that pudica_base brings, which --as-needed then drops.
target_link_libraries(
  pudica-pkcs11
  PRIVATE pudica_pkcs11_headers pudica_client_common pudica_envelope pudica_base
          PkgConfig::NGHTTP2 ${STATIC_SSL} ${STATIC_CRYPTO} ${LIBCRYPTO_STATIC_LIBRARIES})
# nodelete: exit and fork handlers, the host's and the module's, may run after dlclose.
# Bsymbolic: the function lists must not pick up another module's C_ functions.
target_link_options(
  pudica-pkcs11 PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  LINKER:-z,nodelete LINKER:-z,defs LINKER:-Bsymbolic)

install(TARGETS pudica-pkcs11 LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkcs11 COMPONENT clients)
install(FILES pudica.module DESTINATION ${CMAKE_INSTALL_DATADIR}/p11-kit/modules COMPONENT clients)
