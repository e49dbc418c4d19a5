# An ioctl may be of any size.
s/ || size > sizeof(request)//
