# PKG_CONFIG_PATH must have the folder lib/pkgconfig of an installed Lockstep.
NVCCFLAGS ?= -O2 -arch=native

membrane: membrane.cu ../cuda_helpers.cuh
	nvcc -std=c++17 $(NVCCFLAGS) -o $@ $< $(shell pkg-config --cflags --libs lockstep)
