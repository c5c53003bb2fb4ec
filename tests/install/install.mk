# Never part of `make check`. check-install needs root, debootstrap and the network.

.PHONY: check-install check-vm-5.10

check-install:
	tests/install/fresh_roots $(INSTALL_FLAGS)

# Debian 11's kernel, with the program of `make dist`. It is too old for the uprobe engine.
check-vm-5.10: all test-programs $(PORTABLE)/memtrace | $(RESULTS)
	$(E2E_ENVIRONMENT) MEMTRACE=$(abspath $(PORTABLE))/memtrace \
		scripts/vm --kernel 5.10 --writable $(RESULTS) $(PYTEST) \
		-m smoke -k 'not uprobe and not kprobe' $(shell grep -l 'smoke."' tests/e2e/test_*.py)
