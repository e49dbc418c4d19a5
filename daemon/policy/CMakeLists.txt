add_library(pudica_policy STATIC call_recorder.cc caller.cc caller_resolver.cc key_manager.cc
                                 key_operations.cc lookup.cc quotas.cc tls_context.cc)
target_link_libraries(pudica_policy PUBLIC pudica_keys pudica_observe PRIVATE pudica_proto)
