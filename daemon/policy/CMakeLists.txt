pudica_library(pudica_policy PUBLIC pudica_envelope pudica_keys pudica_observe
                             PRIVATE pudica_proto pudica_store_backup OpenSSL::SSL)
