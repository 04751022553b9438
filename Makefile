# build/ mirrors an installed tree, so the program finds its parts the same way in both.
VERSION := 0.1.0
BUILD := build
PARTS := $(BUILD)/lib/jostle
MAKEFLAGS += --no-builtin-rules --no-print-directory $(if $(filter 0,$(MAKELEVEL)),-j$(shell nproc))

# These two change what the other goals find, so those are left to a second make that starts after.
FIRST_GOALS := $(filter deps clean,$(MAKECMDGOALS))
LATER_GOALS := $(filter-out deps clean,$(MAKECMDGOALS))
ifneq ($(FIRST_GOALS),)

.PHONY: $(MAKECMDGOALS) later-goals
deps:
	@packaging/deps $(LATER_GOALS)

clean:
	rm -rf $(BUILD)

$(LATER_GOALS): later-goals
	@:

later-goals: $(FIRST_GOALS)
	@$(MAKE) $(LATER_GOALS)

else

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wundef \
	$(if $(WERROR),-Werror)
PROJECT_FLAGS := -std=gnu11 -D_GNU_SOURCE -DJOSTLE_VERSION='"$(VERSION)"' -I. -Iinclude $(WARNINGS)
OLD_GLIBC := -include harness/common/old_glibc.h
# Before glibc 2.34, these are libraries of their own.
SYSTEM_LIBS := -pthread -ldl -lrt
# SANITIZE=address,undefined instruments the driver; what runs inside trials stays plain.
DRIVER_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all)
DRIVER_LIBS := -Wl,--as-needed -luv -lcjson -lhwloc -ldw -lelf -lzstd -lZydis -liberty -lm

RUNTIME_SOURCES := $(wildcard harness/runtime/*.c)
GUARDIAN_SOURCES := $(wildcard harness/supervise/guardian/*.c)
HOST_SOURCES := $(wildcard harness/host/*.c)
COMMAND_SOURCES := $(wildcard cmd/*.c)
LIBRARY_SOURCES := $(filter-out $(RUNTIME_SOURCES) $(GUARDIAN_SOURCES) $(HOST_SOURCES), \
	$(wildcard harness/*/*.c harness/*/*/*.c reports/*.c))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))

LIBRARY := $(BUILD)/libjostle.a
PRODUCT := $(BUILD)/jostle $(PARTS)/libjostle-runtime.so $(PARTS)/jostle-guardian $(PARTS)/jostle-host

.PHONY: all
.DELETE_ON_ERROR:
all: $(PRODUCT)

OBJECT_FLAGS = $(DRIVER_FLAGS)
$(call objects,$(HOST_SOURCES) harness/common/old_glibc.c): OBJECT_FLAGS =
# Cancellation and C++ exceptions unwind through the wrappers, which hold nothing to clean up.
# A probe saves no vector registers. Unmarked for shadow stacks, the runtime has glibc leave them off.
$(call objects,$(RUNTIME_SOURCES)): OBJECT_FLAGS = -fPIC -fvisibility=hidden -fasynchronous-unwind-tables \
	-ftls-model=initial-exec -fno-builtin -U_FORTIFY_SOURCE -fno-stack-protector -fno-lto -fdata-sections \
	-mgeneral-regs-only -fcf-protection=none

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(CC) $(PROJECT_FLAGS) $(OLD_GLIBC) $(CPPFLAGS) $(CFLAGS) $(OBJECT_FLAGS) -MMD -MP -c $< -o $@

$(LIBRARY): $(call objects,$(LIBRARY_SOURCES))
	@rm -f $@
	@$(AR) rcs $@ $^

define link
	@mkdir -p $(@D)
	@echo "LD $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(1) $(SYSTEM_LIBS) -o $@
endef

$(BUILD)/bin/jostle: $(call objects,$(COMMAND_SOURCES)) $(LIBRARY)
	$(call link,$(DRIVER_FLAGS) $(DRIVER_LIBS))

$(BUILD)/jostle: $(BUILD)/bin/jostle
	@ln -sf bin/jostle $@

# The guardian judges a program as the runtime's exec wrappers do, with their raw system calls.
PRELOADING_SOURCES := harness/runtime/preloading.c $(wildcard harness/runtime/machine_*.c)
$(PARTS)/jostle-guardian: $(call objects,$(GUARDIAN_SOURCES) $(PRELOADING_SOURCES)) $(LIBRARY)
	$(call link,$(DRIVER_FLAGS) -luv -lcjson -lm)

$(PARTS)/jostle-host: $(call objects,$(HOST_SOURCES) harness/common/old_glibc.c)
	$(call link)

# initfirst: serve forks before any other library's constructor can start a thread.
# A private copy of the unwinder keeps libgcc_s out of programs that do not load it themselves.
# Sorting gathers the small variables on a page or two, and each page touched costs every trial.
RUNTIME_LINK := -shared -static-libgcc \
	-Wl,-z,initfirst,-z,now,-z,defs,--exclude-libs,ALL,--sort-section=alignment
$(PARTS)/libjostle-runtime.so: $(call objects,$(RUNTIME_SOURCES))
	$(call link,$(RUNTIME_LINK))

include $(wildcard */rules.mk)
-include $(wildcard $(BUILD)/obj/*/*.d $(BUILD)/obj/*/*/*.d $(BUILD)/obj/*/*/*/*.d)

endif
