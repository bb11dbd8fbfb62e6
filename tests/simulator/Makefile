# make -C tests/simulator OUT=FOLDER builds the simulator. With LD_LIBRARY_PATH=FOLDER it then replaces CUDA's libraries.
KERNEL_FILES = compile.py prelude.h interface.h
REVISION := $(shell cat $(KERNEL_FILES) | sha256sum | cut -c -8)
CXXFLAGS = -std=c++20 -O2 -march=x86-64-v3 -Wall -Werror -fPIC -fno-strict-aliasing -fno-semantic-interposition
OBJECTS = $(patsubst %.cpp,$(OUT)/%.o,$(wildcard *.cpp))

$(OUT)/libcuda.so: $(OBJECTS)
	$(CXX) -shared -Wl,-soname,libcuda.so,-Bsymbolic-functions $^ -o $@
	for name in libcuda.so.1 libnvrtc.so.13 libnvrtc-builtins.so.13.0; do ln -sf libcuda.so $(OUT)/$$name; done
	cp $(KERNEL_FILES) $(OUT)

$(OUT)/%.o: %.cpp simulator.h interface.h
	@mkdir -p $(OUT)
	$(CXX) $(CXXFLAGS) -DREVISION='"$(REVISION)"' -c $< -o $@

$(OUT)/driver.o: $(KERNEL_FILES)
