$(call program,entry_points,allocators/entry_points.c,PROGRAM_CC)

PREFIXED_NAMES := malloc calloc realloc free posix_memalign aligned_alloc memalign valloc mallocx \
	rallocx xallocx sallocx dallocx sdallocx nallocx mallctl mallctlnametomib mallctlbymib \
	malloc_stats_print malloc_usable_size malloc_conf malloc_message
$(PROGRAMS)/libacme.a: $(PROGRAM_SOURCE)/allocators/allocators.mk
	@mkdir -p $(@D)
	$(OBJCOPY) --strip-debug $(foreach name,$(PREFIXED_NAMES),--redefine-sym $(name)=acme_$(name)) \
		"$$($(GCC) -print-file-name=libjemalloc_pic.a)" $@

# $(call prefixed_program,NAME,FLAGS)
prefixed_program = $(call program,$(1),allocators/prefixed.c,PROGRAM_CC,$(2) $(PROGRAMS)/libacme.a -lm) \
	$(eval $(PROGRAMS)/$(1): $(PROGRAMS)/libacme.a)
$(call prefixed_program,prefixed)
$(call prefixed_program,prefixed-stripped,-s -rdynamic)
$(call prefixed_program,prefixed-inlined,-DINLINED)
$(call prefixed_program,prefixed-inlined-stripped,-DINLINED -s -rdynamic)
$(call prefixed_program,prefixed-specialised,-DSPECIALISED)
