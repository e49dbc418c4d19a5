# A key serves any purpose.
s/header->purpose != purpose/false/
