PREFIX ?= /usr/local
INSTALLED = bin/jostle $(patsubst $(BUILD)/%,%,$(filter $(PARTS)/%,$(PRODUCT) $(BUNDLED)))

.PHONY: install uninstall deb dist dist-programs test-dist test-debian aarch64
# In the environment, a path may hold spaces and quotes.
install uninstall: export PREFIX := $(PREFIX)
install uninstall: export DESTDIR := $(DESTDIR)

install: all
	@packaging/install add $(BUILD) $(INSTALLED)

uninstall:
	@packaging/install remove $(BUILD) $(INSTALLED)

deb: all
	@rm -rf $(BUILD)/deb
	@DESTDIR=$(BUILD)/deb/debian/jostle PREFIX=/usr packaging/install add $(BUILD) $(INSTALLED)
	@packaging/deb $(BUILD)/deb $(VERSION) $(BUILD)

DIST := $(BUILD)/dist
DIST_NAME := jostle-$(VERSION)-linux-x86_64
OLDEST_GLIBC := 2.28
conda_create = micromamba create -q -y -p '$(abspath $(@D))' --override-channels -c conda-forge

# This build of libxml2, which hwloc needs, does without ICU's 30 MB.
$(DIST)/tools/complete:
	@echo "FETCH a compiler and libraries for glibc $(OLDEST_GLIBC)"
	@rm -rf $(@D)
	@$(conda_create) sysroot_linux-64=$(OLDEST_GLIBC) gxx_impl_linux-64=12 patchelf libuv=1.52 \
		libhwloc=2.15 elfutils=0.194 zstd=1.5 libxml2-16=2.15.4=hbdfff7e_1 </dev/null
	@packaging/borrow $(@D)
	@touch $@

DIST_TOOLS = $(abspath $(DIST))/tools
dist_make = PATH='$(DIST_TOOLS)/borrowed/bin':"$$PATH" $(MAKE) BUILD=$(DIST)/build CC=gcc CXX=g++ \
	SANITIZE= CPPFLAGS='$(addprefix -isystem $(DIST_TOOLS)/,include borrowed/include)' \
	LDFLAGS='$(addprefix -L$(DIST_TOOLS)/,lib borrowed/lib) -Wl,-rpath-link,$(DIST_TOOLS)/lib'

dist: $(DIST)/tools/complete
	@rm -rf $(DIST)/$(DIST_NAME)
	+@$(dist_make) install DESTDIR= PREFIX='$(abspath $(DIST))/$(DIST_NAME)'
	@packaging/dist $(DIST)/$(DIST_NAME) $(DIST)/tools $(OLDEST_GLIBC) $(BUILD)

# Each holds one glibc, and a shell and small tools that run under it.
$(DIST)/glibc-%/complete:
	@echo "FETCH glibc $*"
	@rm -rf $(@D)
	@$(conda_create) sysroot_linux-64=$* bash coreutils libstdcxx libgomp </dev/null
	@ln -s bash $(@D)/bin/sh
	@touch $@

DIST_SYSTEMS := $(DIST)/glibc-$(OLDEST_GLIBC) $(DIST)/glibc-2.34
dist-programs: dist $(DIST_SYSTEMS:=/complete)
	+@$(dist_make) correct-programs

test-dist: dist-programs
	@packaging/try-dist $(BUILD)/$(DIST_NAME).tar.gz $(DIST)/build/tests/correct $(DIST_SYSTEMS) /

DEBIAN_RELEASE ?= trixie
test-debian:
	@packaging/debian $(BUILD)/debian-$(DEBIAN_RELEASE) $(DEBIAN_RELEASE) deps test \
		$(if $(ONLY),ONLY='$(ONLY)')

SYSROOT := $(BUILD)/aarch64/sysroot
SYSROOT_LIBRARIES := $(SYSROOT)/usr/lib/aarch64-linux-gnu:$(SYSROOT)/lib/aarch64-linux-gnu

$(SYSROOT)/complete: packaging/rules.mk
	@echo "FETCH libraries for aarch64"
	@packaging/sysroot $(@D) arm64 libuv1-dev libcjson-dev libhwloc-dev libdw-dev libelf-dev \
		libiberty-dev libstb-dev libzstd-dev
	@touch $@

aarch64: $(SYSROOT)/complete
	@$(MAKE) BUILD=$(BUILD)/aarch64 CC=aarch64-linux-gnu-gcc AR=aarch64-linux-gnu-ar \
		CPPFLAGS='$(addprefix -isystem $(SYSROOT)/usr/include,/ /aarch64-linux-gnu)' \
		LDFLAGS='-L$(SYSROOT)/usr/lib/aarch64-linux-gnu -Wl,-rpath-link,$(SYSROOT_LIBRARIES)'
