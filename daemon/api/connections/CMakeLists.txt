pudica_library(pudica_connections PUBLIC pudica_base PRIVATE ${CMAKE_DL_LIBS})
