# Builds the library three ways for `make test-cpp`: release, under sanitizers, and for Arm. Needs Linux on x86-64.
# To use the library in an app, run CMake yourself; see docs/cpp.md.
BUILD := $(abspath ../../build/cpp)
CONDA ?= $(firstword $(shell command -v micromamba mamba conda) micromamba)
# The oldest ONNX Runtime that bundles promise to run on.
ORT_VERSION := 1.24.2
FROM_CONDA_FORGE = $(CONDA) create --quiet --yes --override-channels --channel conda-forge
JOBS ?= 2
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all

.PHONY: all release sanitized arm programs
all: release sanitized arm

release: $(BUILD)/x86/.ready | programs
	cmake -S . -B $(BUILD)/$@ --log-level=WARNING -DCMAKE_PREFIX_PATH=$(BUILD)/x86 -DONNXRUNTIME_ROOT=$(BUILD)/x86
	MAKEFLAGS=--silent cmake --build $(BUILD)/$@ --parallel $(JOBS)

sanitized: $(BUILD)/x86/.ready | programs
	cmake -S . -B $(BUILD)/$@ --log-level=WARNING -DCMAKE_PREFIX_PATH=$(BUILD)/x86 -DCMAKE_BUILD_TYPE=Debug \
		-DCMAKE_C_FLAGS="$(SANITIZE)" -DCMAKE_CXX_FLAGS="$(SANITIZE)"
	MAKEFLAGS=--silent cmake --build $(BUILD)/$@ --parallel $(JOBS)

arm: $(BUILD)/aarch64/.ready | programs
	cmake -S . -B $(BUILD)/$@ --log-level=WARNING --toolchain cmake/aarch64-linux.cmake -DCMAKE_BUILD_TYPE=Debug \
		-DCMAKE_PREFIX_PATH=$(BUILD)/aarch64 -DONNXRUNTIME_ROOT=$(BUILD)/aarch64
	MAKEFLAGS=--silent cmake --build $(BUILD)/$@ --parallel $(JOBS)

$(BUILD)/x86/.ready: | programs
	$(FROM_CONDA_FORGE) --prefix $(@D) 'onnxruntime-cpp=$(ORT_VERSION)=*cpu*' libutf8proc nlohmann_json openssl
	touch $@

# PyPI's wheel has ONNX Runtime's Arm library, but neither its headers nor its links.
$(BUILD)/aarch64/.ready: $(BUILD)/x86/.ready | programs
	CONDA_SUBDIR=linux-aarch64 $(FROM_CONDA_FORGE) --prefix $(@D) --no-deps libutf8proc openssl
	../../.venv/bin/pip install --quiet --no-deps --upgrade --platform manylinux_2_28_aarch64 --target $(@D)/wheel \
		onnxruntime==$(ORT_VERSION)
	for link in so so.1; do ln -sf $(@D)/wheel/onnxruntime/capi/libonnxruntime.so.$(ORT_VERSION) $(@D)/lib/libonnxruntime.$$link; done
	cp -r $(BUILD)/x86/include/onnxruntime $(BUILD)/x86/include/nlohmann $(@D)/include/
	mkdir -p $(@D)/share/cmake && cp -r $(BUILD)/x86/share/cmake/nlohmann_json $(@D)/share/cmake/
	touch $@

programs:
	@command -v $(CONDA) >/dev/null || { echo "Install micromamba, mamba or conda: they fetch ONNX Runtime's C++ build." >&2; exit 1; }
	@../../.ci/need cmake:cmake g++:g++ aarch64-linux-gnu-g++:g++-aarch64-linux-gnu qemu-aarch64:qemu-user
