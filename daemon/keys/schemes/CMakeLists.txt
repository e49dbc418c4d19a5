add_library(pudica_schemes STATIC padding.cc)
target_link_libraries(pudica_schemes PUBLIC pudica_key_types)
