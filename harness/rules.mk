# Only the x86-64 decoder uses Zydis.
ifeq ($(filter x86_64-%,$(shell $(CC) -dumpmachine)),)
DRIVER_LIBS := $(filter-out -lZydis,$(DRIVER_LIBS))
endif
