# Any tag passes for that of a holder of the master key.
s/!PUDICA_TRY(authenticator.check(Domain::kHeader, tagged))/false/
