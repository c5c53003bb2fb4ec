NAMES_LIBRARIES := $(shell pkg-config --cflags --libs glib-2.0 sqlite3)
$(call program,through-libraries,names/through_libraries.c,PROGRAM_CC,$$(NAMES_LIBRARIES))
$(call program,through-headers,names/through_headers.cpp,PROGRAM_CXX,)
$(call program,through-headers-static,names/through_headers.cpp,PROGRAM_CXX,-static)
$(call program,jit-double,names/jit_double.c,PROGRAM_CC,)

$(PROGRAMS)/through-std $(PROGRAMS)/through-std-no-lines: $(PROGRAM_SOURCE)/names/through_std.rs
	@mkdir -p $(@D)
	MAKEFLAGS= rustc -O $(if $(findstring no-lines,$(@F)),,-g) -o $@ $<

$(PROGRAMS)/through-cgo: $(PROGRAM_SOURCE)/names/through_cgo.go
	@mkdir -p $(@D)
	GOCACHE=$(abspath $(BUILD))/go-cache CGO_ENABLED=1 go build -o $@ $<

test-programs: $(PROGRAMS)/through-cgo $(PROGRAMS)/through-std $(PROGRAMS)/through-std-no-lines
