# SPDX-License-Identifier: MIT
# Builds pudica.ko against the kernel headers in KDIR.
KDIR ?= /lib/modules/$(shell uname -r)/build

.PHONY: modules clean
modules clean:
	@test -f "$(KDIR)/Makefile" || { \
	  echo "No kernel headers in $(KDIR): install linux-headers-amd64, or set KDIR." >&2; exit 1; }
	$(MAKE) -C "$(KDIR)" M="$(CURDIR)" $@
