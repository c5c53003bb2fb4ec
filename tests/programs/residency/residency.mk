$(call program,residency,residency/residency.c,PROGRAM_CC)
$(call program,resident_kinds,residency/resident_kinds.c,PROGRAM_CC,-Wno-unused-parameter)
# An allocator that memtrace cannot hook, as it has no symbols.
$(call program,hidden-jemalloc,residency/hidden_allocator.c,PROGRAM_CC,$$(HIDDEN_JEMALLOC) -s)
HIDDEN_JEMALLOC := -l:libjemalloc_pic.a -lm -Wl,--exclude-libs,ALL

test-programs: $(PROGRAMS)/go-heap
$(PROGRAMS)/go-heap: $(PROGRAM_SOURCE)/residency/go_heap.go
	@mkdir -p $(@D)
	CGO_ENABLED=0 $(GO) build -o $@ $<
