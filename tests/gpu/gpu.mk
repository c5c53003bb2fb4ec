# `make check-gpu`, never part of `make check`.

# It must have pytest, and a PyTorch that is built for CUDA.
GPU_PYTHON ?= python3
GPU_PROGRAMS := $(BUILD)/tests/programs/saxpy $(BUILD)/tests/programs/reverse

.PHONY: check-gpu check-gpu-present

check-gpu:
	@if nvidia-smi --query-gpu=name,driver_version --format=csv,noheader 2>/dev/null; \
	then $(MAKE) check-gpu-present; \
	else echo "check-gpu: this machine has no NVIDIA GPU, so nothing was checked"; fi

check-gpu-present: all $(GPU_PROGRAMS) $(BUILD)/tests/programs/list-touches
	$(E2E_ENVIRONMENT) $(GPU_PYTHON) -m pytest tests/e2e/test_gpu.py --gpu $(PYTEST_FLAGS)

$(GPU_PROGRAMS): $(BUILD)/tests/programs/%: tests/gpu/%.cu tests/programs/truth.h
	@mkdir -p $(@D)
	$(NVCC) -arch=native -O2 -g -lineinfo -Xcompiler -fno-optimize-sibling-calls -o $@ $<
