# `make check-install`, never part of `make check`: it needs root, debootstrap and the network.

.PHONY: check-install

check-install:
	tests/install/fresh_roots $(INSTALL_FLAGS)
