# A value may be longer than what is left of the file.
s/count > rest.size() \/ size/rest.empty()/
