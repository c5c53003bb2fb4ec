NAMES_LIBRARIES := $(shell $(PKG_CONFIG) --cflags --libs glib-2.0 sqlite3)
$(call program,through-libraries,names/through_libraries.c,PROGRAM_CC,$$(NAMES_LIBRARIES))
$(call program,through-headers,names/through_headers.cpp,PROGRAM_CXX,)
$(call program,through-headers-static,names/through_headers.cpp,PROGRAM_CXX,-static)
$(call program,jit-double,names/jit_double.c,PROGRAM_CC,)

$(PROGRAMS)/through-std $(PROGRAMS)/through-std-no-lines: $(PROGRAM_SOURCE)/names/through_std.rs
	@mkdir -p $(@D)
	MAKEFLAGS= rustc -O $(if $(findstring no-lines,$(@F)),,-g) -o $@ $<

$(PROGRAMS)/through-cgo: $(PROGRAM_SOURCE)/names/through_cgo.go
	@mkdir -p $(@D)
	CGO_ENABLED=1 $(GO) build -o $@ $<

test-programs: $(PROGRAMS)/through-cgo $(if $(CROSS),,$(PROGRAMS)/through-std $(PROGRAMS)/through-std-no-lines)
