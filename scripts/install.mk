# `make install`, `make uninstall` and `make deb`.

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
PYTHONDIR ?= $(or $(shell python3 -c 'import site; print(site.getsitepackages(["$(PREFIX)"])[-1])' \
	2>/dev/null),$(PREFIX)/lib/python3/site-packages)
# pytest finds its plugins there.
PYTHON_METADATA = $(DESTDIR)$(PYTHONDIR)/memtrace-$(VERSION).dist-info
DESTDIR ?=

MAN_PAGES := $(wildcard man/*.[1-9])
man_path = $(DESTDIR)$(PREFIX)/share/man/man$(subst .,,$(suffix $(1)))/$(notdir $(1))
INSTALLED_PAGES := $(foreach page,$(MAN_PAGES),$(call man_path,$(page)))
COMPLETIONS := $(DESTDIR)$(PREFIX)/share/bash-completion/completions
# The loader finds libmemtrace through its cache, which only root may renew.
RENEW_LOADER_CACHE = $(if $(DESTDIR)$(filter-out 0,$(shell id -u)),,/sbin/ldconfig)

.PHONY: install uninstall deb

install: all
	install -D -m 755 $(BUILD)/memtrace $(DESTDIR)$(PREFIX)/bin/memtrace
	install -D -m 644 include/memtrace.h $(DESTDIR)$(PREFIX)/include/memtrace.h
	install -D -m 644 $(BUILD)/$(SONAME) $(DESTDIR)$(LIBDIR)/$(SONAME)
	ln -sf $(SONAME) $(DESTDIR)$(LIBDIR)/libmemtrace.so
	sed 's|@PREFIX@|$(PREFIX)|; s|@LIBDIR@|$(LIBDIR)|; s|@VERSION@|$(VERSION)|' \
		user/target/library/memtrace.pc.in | \
		install -D -m 644 /dev/stdin $(DESTDIR)$(LIBDIR)/pkgconfig/memtrace.pc
	install -D -m 644 -t $(DESTDIR)$(PYTHONDIR)/memtrace $(filter %.py,$(PYTHON_PACKAGE)) \
		user/target/python/memtrace/py.typed
	install -m 644 -t $(DESTDIR)$(PYTHONDIR) user/target/python/pytest_memtrace.py
	printf 'Metadata-Version: 2.1\nName: memtrace\nVersion: $(VERSION)\nRequires-Python: >=3.9\n' | \
		install -D -m 644 /dev/stdin $(PYTHON_METADATA)/METADATA
	printf '[pytest11]\npytest_memtrace = pytest_memtrace\n' | \
		install -m 644 /dev/stdin $(PYTHON_METADATA)/entry_points.txt
	install -D -m 644 scripts/completion.bash $(COMPLETIONS)/memtrace
	$(foreach page,$(MAN_PAGES),install -D -m 644 $(page) $(call man_path,$(page)) &&) true
	$(RENEW_LOADER_CACHE)

# Folders go too when they are empty, but not bin, lib and the like, which belong to the system.
uninstall:
	rm -f $(DESTDIR)$(PREFIX)/bin/memtrace $(DESTDIR)$(PREFIX)/include/memtrace.h \
		$(addprefix $(DESTDIR)$(LIBDIR)/,$(SONAME) libmemtrace.so pkgconfig/memtrace.pc) \
		$(COMPLETIONS)/memtrace $(INSTALLED_PAGES)
	rm -rf $(PYTHON_METADATA) \
		$(addprefix $(DESTDIR)$(PYTHONDIR)/,memtrace pytest_memtrace.py __pycache__/pytest_memtrace.*)
	rmdir $(DESTDIR)$(PYTHONDIR)/__pycache__ 2>/dev/null || true
	for folder in $(sort $(dir $(INSTALLED_PAGES))) $(COMPLETIONS) $(dir $(COMPLETIONS)) \
		$(DESTDIR)$(LIBDIR)/pkgconfig; do \
		[ ! -d $$folder ] || rmdir --ignore-fail-on-non-empty $$folder || exit; done
	$(RENEW_LOADER_CACHE)

DEB_TREE := $(abspath $(BUILD))/deb/debian/memtrace

deb: all
	rm -rf $(BUILD)/deb
	$(MAKE) --no-print-directory --assume-old=all install DESTDIR=$(DEB_TREE) PREFIX=/usr \
		LIBDIR=/usr/lib/$(shell $(CC) -print-multiarch) PYTHONDIR=/usr/lib/python3/dist-packages
	scripts/deb $(DEB_TREE) $(VERSION) $(BUILD)
