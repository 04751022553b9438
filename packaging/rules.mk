PREFIX ?= /usr/local
INSTALLED = bin/jostle $(patsubst $(BUILD)/%,%,$(filter $(PARTS)/%,$(PRODUCT) $(BUNDLED)))

.PHONY: install uninstall deb aarch64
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
