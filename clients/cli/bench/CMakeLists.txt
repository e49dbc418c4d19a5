pudica_library(pudica_cli_bench PUBLIC pudica_cli_core pudica_key_types
                                PRIVATE pudica_http2 OpenSSL::SSL)
