find_library(PROMETHEUS_CORE_LIBRARY prometheus-cpp-core REQUIRED)
find_library(MICROHTTPD_LIBRARY microhttpd REQUIRED)
pudica_library(pudica_observe
  PUBLIC pudica_audit_format pudica_signer pudica_store ${PROMETHEUS_CORE_LIBRARY} ${MICROHTTPD_LIBRARY})
