# The programs that the end-to-end tests trace. Their flags are part of the tests, so CFLAGS and
# CXXFLAGS do not apply.
PROGRAM_SOURCE := tests/programs
PROGRAMS := $(BUILD)/tests/programs
# The distribution's own programs have no pointer authentication, so these do.
PROGRAM_FLAGS_arm64 := -mbranch-protection=standard
# Vendors' headers are the same for any processor, but HSA's know the byte order of x86 alone.
CROSS_HEADERS := $(if $(CROSS),-idirafter /usr/include -DLITTLEENDIAN_CPU)
MUSL_GCC := $(if $(CROSS),$(GCC) -specs $(ARM64_FOLDER)/musl-gcc.specs,musl-gcc)
GO := GOCACHE=$(abspath $(BUILD))/go-cache $(if $(CROSS),GOARCH=$(CROSS) CC='$(GCC)') go
PROGRAM_FLAGS := -O2 -g -D_GNU_SOURCE -pthread -fomit-frame-pointer -fno-builtin \
	-fno-optimize-sibling-calls -Wl,--build-id $(WARNINGS) $(PROGRAM_FLAGS_$(ARCH)) $(CROSS_HEADERS)
PROGRAM_CC := $(GCC) -std=gnu11 $(PROGRAM_FLAGS)
PROGRAM_CXX := $(GXX) -std=gnu++17 $(PROGRAM_FLAGS)
PROGRAM_MUSL := $(MUSL_GCC) -std=gnu11 $(PROGRAM_FLAGS)

# $(call test_program,NAME,SOURCES,COMPILER,FURTHER ARGUMENTS)
define test_program
test-programs: $(PROGRAMS)/$(1)
$(PROGRAMS)/$(1): $(addprefix $(PROGRAM_SOURCE)/,$(2) truth.h pool.h programs.mk)
	@mkdir -p $$(@D)
	$$($(3)) -o $$@ $(addprefix $(PROGRAM_SOURCE)/,$(2)) $(4)
endef
program = $(eval $(call test_program,$(1),$(2),$(3),$(4)))
# For one that is x86 by nature, or links with a library that scripts/arm64-root lacks.
x86_program = $(if $(filter x86_64,$(ARCH)),$(call program,$(1),$(2),$(3),$(4)))

PROGRAM_RUNPATH := -Wl,--enable-new-dtags,-rpath,'$$ORIGIN/plugins'
# BTI is enforced only where every object is marked for it, and Debian 12's start files are not.
PROGRAM_BTI := $(if $(filter arm64,$(ARCH)),-nostartfiles -mno-outline-atomics)
PROGRAM_KEEP_LIBRARIES := -Wl,--no-as-needed

$(foreach name,heap threads mappings native_names server,$(call program,$(name),$(name).c,PROGRAM_CC))
$(foreach name,ranked repeated sampled small_leak sprawl unusual,$(call program,$(name),$(name).c,PROGRAM_CC))
$(call program,without_ptrace,without_call.c,PROGRAM_CC,-DREFUSED_CALL=SYS_ptrace)
$(foreach name,operators stacks,$(call program,$(name),$(name).cpp,PROGRAM_CXX))
$(call program,processes,processes.c,PROGRAM_CC,$$(PROGRAM_RUNPATH))
$(call program,plugins/libfirst.so,plugin.c,PROGRAM_CC,-shared -fPIC)
$(call program,plugins/libsecond.so,plugin.c,PROGRAM_CC,-shared -fPIC -DCONSTRUCTOR=second_constructor)

$(call program,inspected,inspected.c,PROGRAM_CC)
$(call program,plugins/libplaced.so,placed_kernel.c,PROGRAM_CC,-shared -fPIC -nostdlib -e placed_kernel)

$(call program,arenas,arenas.c,PROGRAM_CC)
$(call program,arenas-static,arenas.c,PROGRAM_CC,-static -s)
$(foreach level,O0 O2,$(call program,leaks-$(level),leaks.c,PROGRAM_CC,-$(level)))
$(foreach level,O0 O2,$(call program,leaks-cpp-$(level),leaks.cpp,PROGRAM_CXX,-$(level)))
$(call program,leaks-static,leaks.c,PROGRAM_CC,-static)
$(call program,leaks-musl,leaks.c,PROGRAM_MUSL)

$(call program,revised-first,revised.c,PROGRAM_CC)
$(call program,revised-second,revised.c,PROGRAM_CC,-DREVISED)
$(call program,small_heap,small_heap.c,PROGRAM_CC)
$(call program,filler,filler.c,PROGRAM_CC)
$(call program,steady,steady.c,PROGRAM_CC)
$(call program,waiter,waiter.c,PROGRAM_CC)
$(call program,scraped,scraped.c,PROGRAM_CC)
$(call program,clients,clients.c,PROGRAM_CC)
$(call program,block_tree,../bench/block_tree.c,PROGRAM_CC)
$(call program,watched,watched.c,PROGRAM_CC)
$(call program,debugged,debugged.c,PROGRAM_CC,$$(PROGRAM_RUNPATH))
$(call program,plugins/libkill-at-step.so,kill_at_step.c,PROGRAM_CC,-shared -fPIC)

$(call program,pool-built-in,pool_user.cpp pool.cpp,PROGRAM_CXX)
$(call program,pool-frame-pointers,pool_user.cpp pool.cpp,PROGRAM_CXX,-DWITH_FRAME_POINTERS -fno-omit-frame-pointer)
$(call program,plugins/libpool.so,pool.cpp,PROGRAM_CXX,-shared -fPIC $(PROGRAM_BTI))
$(call program,pool-shared,pool_user.cpp,PROGRAM_CXX,-L$$(@D)/plugins -lpool $$(PROGRAM_RUNPATH))
$(PROGRAMS)/pool-shared: $(PROGRAMS)/plugins/libpool.so

$(call program,heap-no-pie,heap.c,PROGRAM_CC,-no-pie)
$(call program,heap-static,heap.c,PROGRAM_CC,-static)
$(call program,heap-static-pie,heap.c,PROGRAM_CC,-static-pie)
$(call program,heap-musl,heap.c,PROGRAM_MUSL)
$(call program,heap-musl-static,heap.c,PROGRAM_MUSL,-static)
$(call x86_program,heap-32-bit,heap.c,PROGRAM_CC,-m32)
# The same code at the same addresses, under another name and so another build ID.
$(call program,heap-impostor,heap.c,PROGRAM_CC,-Dearly=impostor)
$(call program,operators-static,operators.cpp,PROGRAM_CXX,-static)
$(call program,operators-jemalloc-static,operators.cpp,PROGRAM_CXX,-l:libjemalloc_pic.a)
$(call program,operators-tcmalloc-static,operators.cpp,PROGRAM_CXX,-l:libtcmalloc_minimal.a)
$(call program,operators-mimalloc,operators.cpp,PROGRAM_CXX,$$(PROGRAM_KEEP_LIBRARIES) -lmimalloc)
$(call program,heap-jemalloc-static,heap.c,PROGRAM_CC,-l:libjemalloc_pic.a -lm)
$(call program,heap-tcmalloc-static,heap.c,PROGRAM_CC,-l:libtcmalloc_minimal.a -lstdc++ -lm)
$(call program,heap-mimalloc,heap.c,PROGRAM_CC,$$(PROGRAM_KEEP_LIBRARIES) -lmimalloc)

$(PROGRAMS)/cgo: $(PROGRAM_SOURCE)/cgo.go $(PROGRAM_SOURCE)/truth.h
	@mkdir -p $(@D)
	CGO_ENABLED=1 CGO_CFLAGS='-O2 -g -fno-builtin' $(GO) build -o $@ $<

.PHONY: test-programs
test-programs: $(PROGRAMS)/cgo

# NVIDIA's headers and libraries, and PyTorch; empty where they are not installed.
RUNTIMES := $(wildcard $(shell scripts/runtimes --path))

include $(wildcard tests/programs/*/*.mk)
