find_library(PROMETHEUS_CORE_LIBRARY prometheus-cpp-core REQUIRED)
find_library(CIVETWEB_LIBRARY civetweb REQUIRED)
add_library(pudica_observe STATIC
  audit_chain.cc audit_key.cc audit_log.cc audit_retention.cc refusal_sums.cc
  metrics.cc metrics_server.cc snapshot_series.cc tally.cc)
target_link_libraries(pudica_observe PUBLIC pudica_audit_format pudica_signer pudica_store
                                            ${PROMETHEUS_CORE_LIBRARY} ${CIVETWEB_LIBRARY})
