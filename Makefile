include scripts/cross.mk

BUILD ?= build
# Vectorised, the per-event code reads back small stores as wide loads, and stalls on them.
CFLAGS ?= -O2 -g -fno-tree-vectorize
CLANG ?= clang
# WERROR=1 turns warnings into errors.
WERROR ?=

VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' user/target/python/pyproject.toml)
PACKAGES := glib-2.0 libbpf libdw libelf capstone liblzma libzstd json-c libdeflate sqlite3 libprotobuf-c
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wundef $(if $(WERROR),-Werror)
C_WARNINGS := $(WARNINGS) -Wstrict-prototypes -Wmissing-prototypes
include $(ARCH_DIR)/arch.mk
INCLUDES := -I. -Iuser -Iinclude -I$(ARCH_DIR) -Iuser/arch/common
PACKAGE_CFLAGS := $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(PACKAGES)))
HOST_FLAGS := -std=gnu11 -D_GNU_SOURCE -DMEMTRACE_VERSION='"$(VERSION)"' -pthread \
	$(INCLUDES) -isystem $(BUILD)/generated $(PACKAGE_CFLAGS) $(C_WARNINGS)
LIBS := $(shell $(PKG_CONFIG) --libs $(PACKAGES) ncursesw libedit) -lcsv -liberty -lm -pthread
BPF_FLAGS := -std=gnu11 -target bpf -mcpu=v3 -O2 -g -ffreestanding \
	$(INCLUDES) --sysroot=$(SYSROOT)/ -idirafter $(SYSROOT)/usr/include/$(shell $(CC) -print-multiarch) \
	-D__TARGET_ARCH_$(ARCH:x86_64=x86) $(WARNINGS)

SOURCES := $(sort $(ARCH_SOURCES) $(wildcard user/arch/common/*/*.c) \
	$(filter-out user/arch/% user/target/%,$(shell find analyzers user -name '*.c')))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
PPROF_CODE := $(BUILD)/generated/pprof.pb-c
BPF_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard bpf/*.bpf.c))

# The recorder runs inside any program, so it has no libc, no variables and no vector registers.
RECORDER_FLAGS := -std=gnu11 -O2 -ffreestanding -fPIE -fvisibility=hidden -mgeneral-regs-only \
	-fno-omit-frame-pointer -momit-leaf-frame-pointer -fno-stack-protector $(ARCH_RECORDER_FLAGS) \
	-fasynchronous-unwind-tables -fno-delete-null-pointer-checks -ffunction-sections \
	-U_FORTIFY_SOURCE $(INCLUDES) $(C_WARNINGS)
RECORDER_SOURCES := $(wildcard user/target/recorder/*.c $(ARCH_DIR)/recorder/*.[cS] $(ARCH_DIR)/lookup/*.c \
	user/unwind/*.c)
RECORDER_OBJECTS := $(RECORDER_SOURCES:%=$(BUILD)/recorder/%.o)

# libmemtrace is for programs to link with. The copy that launched programs are given is also the
# tool of NVTX and mstx. Both go into any program, so the user's flags do not apply.
SONAME := libmemtrace.so.1
LIBRARY_FLAGS := -std=gnu11 -D_GNU_SOURCE -O2 -fPIC -fvisibility=hidden -U_FORTIFY_SOURCE \
	$(INCLUDES) $(C_WARNINGS)
LIBRARY_LINK := -shared -Wl,-Bsymbolic-functions,-z,defs,-z,now,--build-id
LIBRARY_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard user/target/library/*.c))

.PHONY: all clean
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:

all: $(BUILD)/memtrace $(BUILD)/libmemtrace.so

include user/target/cuda/cuda.mk

$(BUILD)/memtrace: $(OBJECTS) $(PPROF_CODE).o
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

# The assembler finds embedded files (embed.h) under $(BUILD).
$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) $(CPPFLAGS) $(CFLAGS) -Wa,-I$(BUILD) -MMD -MP -c -o $@ $<

$(BUILD)/generated/%.pb-c.c $(BUILD)/generated/%.pb-c.h: user/output/export/%.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(PPROF_CODE).o: $(PPROF_CODE).c
	$(CC) $(PACKAGE_CFLAGS) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(BUILD)/user/output/export/pprof.o: $(PPROF_CODE).h

$(BUILD)/%.bpf.o: %.bpf.c
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/recorder/%.o: %
	@mkdir -p $(@D)
	$(CC) $(RECORDER_FLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/recorder.elf: user/target/recorder/recorder.ld $(RECORDER_OBJECTS)
	$(LD) --gc-sections -e 0 -T $^ -o $@

$(BUILD)/trapper.elf: $(ARCH_DIR)/trapper/trapper.ld $(TRAPPER_OBJECTS) \
	$(filter-out %/entry.S.o %/futex.S.o %/quick.S.o %/hooks.c.o %/control.c.o,$(RECORDER_OBJECTS))
	$(LD) --gc-sections -e 0 -T $^ -o $@

$(BUILD)/recorder.bin $(if $(TRAPPER_OBJECTS),$(BUILD)/trapper.bin): %.bin: %.elf
	$(OBJCOPY) -O binary -j .text -j .eh_frame $< $@

ifeq ($(TRAPPER_OBJECTS),)
$(BUILD)/trapper.bin:
	mkdir -p $(@D) && touch $@
endif

$(LIBRARY_OBJECTS): $(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(LIBRARY_FLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/$(SONAME): $(BUILD)/user/target/library/memtrace.o
	$(CC) $(LIBRARY_LINK) -Wl,-soname,$(SONAME) -o $@ $^

$(BUILD)/libmemtrace.so: $(BUILD)/$(SONAME)
	ln -sf $(SONAME) $@

$(BUILD)/libmemtrace-launch.so: $(LIBRARY_OBJECTS)
	$(CC) $(LIBRARY_LINK) -Wl,-z,nodelete -o $@ $(LIBRARY_OBJECTS) -ldl

# Each module's path and then its text, both ending in NUL. The folders show a removal.
PYTHON_PACKAGE := $(shell find user/target/python/memtrace -name __pycache__ -prune -o \
	\( -type d -o -name '*.py' \) -print | sort)
$(BUILD)/python-package.bin: $(PYTHON_PACKAGE) user/target/python/pytest_memtrace.py
	@mkdir -p $(@D)
	for file in $(filter %.py,$^); do \
		printf '%s\0' $${file#user/target/} && cat $$file && printf '\0' || exit; done >$@

# The page's template, with its styles and scripts in place. The scripts become one module, so each
# import must fit on a line. The folder shows a removal.
PAGE := user/output/html/page
$(BUILD)/page.html: $(PAGE)/. $(sort $(wildcard $(PAGE)/*))
	@mkdir -p $(@D)
	sed '/^import /d; s/^export //' $(filter %.js,$^) | \
		sed -e '\|^ */\*STYLE\*/$$|{r $(PAGE)/page.css' -e 'd}' \
		-e '\|^ */\*SCRIPT\*/$$|{r /dev/stdin' -e 'd}' $(PAGE)/page.html >$@

$(BUILD)/user/output/html/page.o: $(BUILD)/page.html
$(BUILD)/user/collect/launch/launch_files.o: $(BUILD)/libmemtrace-launch.so $(BUILD)/python-package.bin \
	user/target/python/sitecustomize.py
$(BUILD)/user/collect/engine/uprobe/programs.o: $(BPF_OBJECTS)
$(BUILD)/user/process/recorder_blob.o: $(BUILD)/recorder.bin $(BUILD)/recorder.elf
$(BUILD)/user/collect/engine/ptrace/trapper.o: $(BUILD)/trapper.bin

clean:
	rm -rf $(BUILD)

include scripts/install.mk scripts/dist/dist.mk $(wildcard tests/*.mk tests/*/*.mk)
-include $(OBJECTS:.o=.d) $(BPF_OBJECTS:.o=.d) $(RECORDER_OBJECTS:.o=.d) $(LIBRARY_OBJECTS:.o=.d) \
	$(TRAPPER_OBJECTS:.o=.d)
