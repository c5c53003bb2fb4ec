# The tools for the target. `make CROSS=arm64` builds into build/arm64 with what scripts/arm64-root
# has unpacked.
ARM64_FOLDER := $(shell scripts/arm64-root --path)
ARM64_ROOT := $(ARM64_FOLDER)/root
ARM64_CC := $(ARM64_FOLDER)/compiler/usr/bin/aarch64-linux-gnu-gcc-12 --sysroot=$(ARM64_ROOT)

MAKE_ARM64 = $(MAKE) --no-print-directory CROSS=arm64 CC='$(ARM64_CC)' BUILD=$(BUILD)/arm64

ifeq ($(CROSS),)
GCC := gcc
GXX := g++
OBJCOPY ?= objcopy
PKG_CONFIG ?= pkg-config
else ifneq ($(CROSS),arm64)
$(error CROSS takes arm64, not '$(CROSS)')
else ifeq ($(wildcard $(ARM64_ROOT)),)
$(error the compiler and libraries for arm64 are missing; run scripts/setup.sh --tests)
else
BUILD ?= build/arm64
SYSROOT := $(ARM64_ROOT)
GCC := $(ARM64_CC)
GXX := $(subst -gcc-12,-g++-12,$(GCC))
CC := $(GCC)
LD := aarch64-linux-gnu-ld
OBJCOPY := aarch64-linux-gnu-objcopy
PKG_CONFIG := PKG_CONFIG_SYSROOT_DIR=$(SYSROOT) \
	PKG_CONFIG_LIBDIR=$(SYSROOT)/usr/lib/aarch64-linux-gnu/pkgconfig:$(SYSROOT)/usr/share/pkgconfig \
	pkg-config
RUN_TARGET := qemu-aarch64 -L $(SYSROOT)
# There is no CUDA tool in a cross build.
SANITIZER_HOME :=
endif

include scripts/requirements.mk

TARGET := $(shell $(CC) -dumpmachine)
ARCH := $(subst aarch64,arm64,$(firstword $(subst -, ,$(TARGET))))
ARCH_DIR := user/arch/$(ARCH)
ifeq ($(wildcard $(ARCH_DIR)),)
$(error memtrace runs on x86-64 and arm64, and $(CC) compiles for '$(TARGET)')
endif
