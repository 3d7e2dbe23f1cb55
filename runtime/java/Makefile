# Builds the binding and its test programs for `make test-java`, against the library that `make cpp` built.
# To use it in an app, run CMake yourself; see docs/mobile.md.
BUILD := $(abspath ../../build/java)
INSTALLED := $(BUILD)/installed

.PHONY: all
all:
	@../../.ci/need javac:default-jdk-headless
	cmake --install ../../build/cpp/release --prefix $(INSTALLED) >/dev/null
	cmake -S . -B $(BUILD)/binding --log-level=WARNING -DCMAKE_PREFIX_PATH=$(INSTALLED) -DCMAKE_INSTALL_LIBDIR=lib
	MAKEFLAGS=--silent cmake --build $(BUILD)/binding
	cmake --install $(BUILD)/binding --prefix $(INSTALLED) >/dev/null
	javac -Xlint:all -Werror -classpath $(INSTALLED)/lib/msa.jar -d $(BUILD)/test test/*.java
