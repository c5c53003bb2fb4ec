NAMES_LIBRARIES := $(shell pkg-config --cflags --libs glib-2.0 sqlite3)
$(call program,through-libraries,names/through_libraries.c,PROGRAM_CC,$$(NAMES_LIBRARIES))
$(call program,through-headers,names/through_headers.cpp,PROGRAM_CXX,)
$(call program,through-headers-static,names/through_headers.cpp,PROGRAM_CXX,-static)

$(PROGRAMS)/through-std $(PROGRAMS)/through-std-no-lines: $(PROGRAM_SOURCE)/names/through_std.rs
	@mkdir -p $(@D)
	MAKEFLAGS= rustc -O $(if $(findstring no-lines,$(@F)),,-g) -o $@ $<

test-programs: $(PROGRAMS)/through-std $(PROGRAMS)/through-std-no-lines
