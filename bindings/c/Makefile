# Builds and installs the C library. It needs Go and a C compiler.
#
#	make -C bindings/c install PREFIX=$HOME/.local

PREFIX ?= /usr/local
BUILD ?= build
GO ?= go

# The major version changes only with a break, and so never.
version := 1.0.0
root := $(DESTDIR)$(PREFIX)

ifeq ($(shell uname),Darwin)
library := libcollage.1.dylib
link := libcollage.dylib
naming := -Wl,-install_name,@rpath/$(library)
else
library := libcollage.so.1
link := libcollage.so
naming := -Wl,-soname,$(library)
endif

.PHONY: library install clean

# Go knows what is up to date.
library:
	CGO_ENABLED=1 $(GO) build -buildmode=c-shared -buildvcs=false -ldflags='-w -extldflags=$(naming)' -o '$(BUILD)/$(library)' .

install: library
	install -d '$(root)/include' '$(root)/lib/pkgconfig' '$(root)/lib/cmake/collage'
	install -m 644 include/collage.h include/collage.hpp '$(root)/include'
	install -m 755 '$(BUILD)/$(library)' '$(root)/lib'
	ln -sf $(library) '$(root)/lib/$(link)'
	sed 's/@version@/$(version)/' package/collage.pc.in >'$(root)/lib/pkgconfig/collage.pc'
	sed 's/@library@/$(library)/' package/collage-config.cmake.in >'$(root)/lib/cmake/collage/collage-config.cmake'
	sed 's/@version@/$(version)/' package/collage-config-version.cmake.in >'$(root)/lib/cmake/collage/collage-config-version.cmake'

clean:
	rm -f '$(BUILD)'/libcollage.*
