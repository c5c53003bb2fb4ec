# `make dist` and `make wheel`. Their program contains every library but glibc, so it is one file
# that needs no search path, keeps file capabilities, and uses the machine's own users and locales.

# The tag of the wheel, manylinux2014, names this version too.
OLDEST_GLIBC := 2.17
OLD_GLIBC := $(BUILD)/old-glibc
PORTABLE := $(BUILD)/portable
DIST ?= $(BUILD)/dist
PROCESSOR := $(firstword $(subst -, ,$(TARGET)))
DIST_NAME := memtrace-$(VERSION)-linux-$(PROCESSOR)

$(OLD_GLIBC)/libc.so: scripts/dist/old-glibc
	$< $(OLDEST_GLIBC) $(@D) $(CC)

# These go into the user's program, whose glibc may be older than memtrace's in any build.
$(BUILD)/$(SONAME) $(BUILD)/libmemtrace-launch.so: LIBRARY_LINK += -L$(OLD_GLIBC)
$(BUILD)/$(SONAME) $(BUILD)/libmemtrace-launch.so: | $(OLD_GLIBC)/libc.so

$(PORTABLE)/http.o: user/serve/http.c $(BUILD)/user/serve/http.o
	@mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) $(CPPFLAGS) $(CFLAGS) -DLINKED_MICROHTTPD -c -o $@ $<

# The archive has it too, so that users can link other versions of the libraries, as the LGPL asks.
$(PORTABLE)/memtrace.o: $(filter-out %/serve/http.o,$(OBJECTS)) $(PORTABLE)/http.o $(PPROF_CODE).o
	$(LD) --relocatable --strip-debug -o $@ $^

STATIC_LIBS = -lmicrohttpd -lcsv -liberty $(filter-out -lm -ldl -lpthread, \
	$(shell $(PKG_CONFIG) --static --libs $(PACKAGES) ncursesw libedit)) -lmd
TLS_FUNCTIONS = $(filter-out gnutls_global_%,$(sort $(shell readelf --syms --wide \
	$$($(CC) -print-file-name=libmicrohttpd.a) | grep -o 'gnutls_\w*$$')))

$(PORTABLE)/memtrace: $(PORTABLE)/memtrace.o \
	$(patsubst %.c,$(BUILD)/%.o,$(wildcard scripts/dist/*.c)) | $(OLD_GLIBC)/libc.so
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -L$(OLD_GLIBC) -static-libgcc \
		-Wl,--strip-debug,--wrap=__libc_start_main,--trace \
		$(TLS_FUNCTIONS:%=-Wl,--defsym=%=abort_without_tls) \
		-Wl,-Bstatic,--start-group $(STATIC_LIBS) -Wl,--end-group,-Bdynamic -lm >$@.inputs

$(PORTABLE)/NOTICES: scripts/dist/notices $(PORTABLE)/memtrace
	$< $(PORTABLE)/memtrace.inputs '$(LIBS) -lmicrohttpd' >$@

# install_tree FOLDER: what `make install` installs, in a folder that can be moved.
define install_tree
	rm -rf $(1)
	+$(MAKE) --no-print-directory --assume-old=all install DESTDIR=$(1) PREFIX= LIBDIR=/lib \
		PYTHONDIR=/lib/python3/site-packages
	sed -i 's|^prefix=|&$${pcfiledir}/../..|; s|^libdir=|&$${prefix}|; \
		s|^Libs:|& -Wl,-rpath,$${libdir}|' $(1)/lib/pkgconfig/memtrace.pc
endef

.PHONY: dist wheel portable-tree local-tree

portable-tree: all $(PORTABLE)/NOTICES
	$(call install_tree,$(DIST)/$(DIST_NAME))
	install -m 755 $(PORTABLE)/memtrace $(DIST)/$(DIST_NAME)/bin
	install -D -m 644 -t $(DIST)/$(DIST_NAME)/share/doc/memtrace README.md CHANGELOG.md \
		$(PORTABLE)/NOTICES $(PORTABLE)/memtrace.o
	cp -r docs $(DIST)/$(DIST_NAME)/share/doc/memtrace

dist: portable-tree
	tar --create --gzip --file $(DIST)/$(DIST_NAME).tar.gz --sort=name --owner=root:0 --group=root:0 \
		--mode=u=rwX,go=rX --directory $(DIST) $(DIST_NAME)

wheel: portable-tree
	python3 scripts/dist/wheel_backend.py $(DIST)/$(DIST_NAME) manylinux2014_$(PROCESSOR) $(DIST)

# For `pip install .`, which needs no more than `make` does: the program uses this machine's libraries.
local-tree: all
	$(call install_tree,$(DIST)/local)
	$(OBJCOPY) --strip-debug $(DIST)/local/bin/memtrace
