# A label may hold anything.
s/ && is_printable(label)//
