# $(call c10_double,SUFFIX,FLAGS)
define c10_double
$(call program,plugins/libc10.so.double$(1),pytorch/c10_double.cpp,PROGRAM_CXX,$(2) -shared -fPIC)
$(call program,caching-double$(1),pytorch/caching_double.cpp,PROGRAM_CXX,$(2) -L$$(@D)/plugins -l:libc10.so.double$(1) $$(PROGRAM_RUNPATH))
$(eval $(PROGRAMS)/caching-double$(1): $(PROGRAMS)/plugins/libc10.so.double$(1))
endef

$(strip $(call c10_double,,) $(call c10_double,-old,-DSIGNED_TOTALS))
