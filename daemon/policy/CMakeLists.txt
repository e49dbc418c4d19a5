add_library(pudica_policy STATIC caller.cc gate.cc lookup.cc management.cc quotas.cc trust.cc
                                 usage.cc witness.cc)
target_link_libraries(pudica_policy PUBLIC pudica_keys pudica_observe PRIVATE pudica_proto)
