add_library(leaky_free MODULE leaky_free.c)
