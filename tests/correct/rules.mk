# Correct programs, which jostle must never blame. The scenario files are copied next to them.
CORRECT := $(BUILD)/tests/correct
SOFTWARE := $(CORRECT)/software
CORRECT_TIME ?= 10s
SOFTWARE_TIME ?= 30s

CORRECT_X86_64 := entries entries-fixed instructions interrupts live precise registers unwinding
CORRECT_PROGRAMS := $(addprefix $(CORRECT)/,calls cxx early edges faults heap heap-linked \
	heap-shared linked loading lock_free locks mappings openmp processes quiet signals stacks standard threads \
	$(if $(filter x86_64,$(shell uname -m)),$(CORRECT_X86_64)))
CORRECT_HEADERS := $(wildcard tests/correct/*.h)

define build_correct
	@mkdir -p $(@D)
	@echo "CC $@"
	@$(1) $(SUBJECT_FLAGS) $(filter %.c %.cpp,$^) $(CORRECT_FLAGS) $(SYSTEM_LIBS) -o $@
endef

$(CORRECT)/%: tests/correct/%.c $(CORRECT_HEADERS)
	$(call build_correct,$(CC))

$(CORRECT)/%: tests/correct/%.cpp $(CORRECT_HEADERS)
	$(call build_correct,$(CXX) -std=c++17)

$(CORRECT)/libraries/lib%.so: tests/correct/%.c $(CORRECT_HEADERS)
	$(call build_correct,$(CC) -shared -fPIC -fno-builtin)

# gcc brings its OpenMP runtime along; clang's is a separate package.
$(CORRECT)/openmp: tests/correct/openmp.c $(CORRECT_HEADERS)
	$(call build_correct,gcc -fopenmp)

$(CORRECT)/heap-linked $(CORRECT)/heap-shared: tests/correct/heap.c $(CORRECT_HEADERS)
	$(call build_correct,$(CC) -DOWN_ALLOCATOR -fno-builtin)

$(CORRECT)/entries-fixed: tests/correct/entries.c $(CORRECT_HEADERS)
	$(call build_correct,$(CC) -fno-pie -no-pie)

CORRECT_RUNPATH := -Wl,--enable-new-dtags,-rpath,'$$ORIGIN/libraries'
$(CORRECT)/heap-linked: tests/correct/allocator.c
$(CORRECT)/heap-shared: $(CORRECT)/libraries/liballocator.so
$(CORRECT)/heap-shared: private CORRECT_FLAGS = -L$(@D)/libraries -lallocator $(CORRECT_RUNPATH)
$(CORRECT)/linked: $(CORRECT)/libraries/libserver.so
$(CORRECT)/linked: private CORRECT_FLAGS = -L$(@D)/libraries -lserver $(CORRECT_RUNPATH)
$(CORRECT)/loading: $(CORRECT)/libraries/libplugin.so
$(CORRECT)/loading: private CORRECT_FLAGS = $(CORRECT_RUNPATH)
$(CORRECT)/entries: CORRECT_FLAGS = -fPIE -pie
$(CORRECT)/instructions: $(CORRECT)/libraries/librelocated.so
$(CORRECT)/libraries/librelocated.so: CORRECT_FLAGS = -Wl,-z,notext
$(CORRECT)/unwinding: CORRECT_FLAGS = -fnon-call-exceptions
# The calls have to reach libc as they are written.
$(CORRECT)/edges: CORRECT_FLAGS = -fno-builtin -U_FORTIFY_SOURCE
# The compiler would otherwise remove allocations, and assume what they return.
$(CORRECT)/heap: CORRECT_FLAGS = -fno-builtin
# Lazy binding needs more room than the small stacks have.
$(CORRECT)/faults $(CORRECT)/threads: CORRECT_FLAGS = -Wl,-z,now
# A fortified longjmp refuses to change stacks.
$(CORRECT)/stacks: CORRECT_FLAGS = -Wl,-z,now -U_FORTIFY_SOURCE

SOFTWARE_COPIES := $(SOFTWARE)/pool.py $(SOFTWARE)/worker.js
$(CORRECT)/scenarios.json $(CORRECT)/software.json $(SOFTWARE_COPIES): $(BUILD)/%: %
	@install -D -m 644 $< $@

# Real software. What cannot be made here is left out, and software.json skips it with the reason.
if_installed = $(if $(wildcard $(addsuffix /$(1),$(subst :, ,$(PATH)))),$(addprefix $(SOFTWARE)/,$(2)))

# sort starts a thread from 131,072 lines, and zstd from half a megabyte.
$(SOFTWARE)/numbers:
	@mkdir -p $(@D)
	@seq 140000 >$@

$(SOFTWARE)/repository: $(wildcard tests/correct/*.c)
	@rm -rf $@ && mkdir -p $@ && cp $^ $@
	@cd $@ && unset $$(git rev-parse --local-env-vars) && git init -q && git add -f .

$(SOFTWARE)/Pool.class: tests/correct/software/Pool.java
	javac -d $(@D) $<

$(SOFTWARE)/rust-test: tests/correct/software/channels.rs
	@mkdir -p $(@D)
	MAKEFLAGS= rustc --edition 2021 --test -g $< -o $@

$(SOFTWARE)/go-static: tests/correct/software/channels.go
	CGO_ENABLED=0 go build -o $@ $^

$(SOFTWARE)/go-cgo: tests/correct/software/channels.go tests/correct/software/cgo.go
	CGO_ENABLED=1 go build -o $@ $^

$(SOFTWARE)/free-threaded/bin/python3:
	-micromamba create -q -y -p $(abspath $(SOFTWARE))/free-threaded --override-channels \
		-c conda-forge python-freethreading=3.14

# Named COMPILER-SANITIZER. A compiler that lacks the sanitizer's library cannot link an empty program.
SANITIZED_GCC := gcc-address gcc-thread
SANITIZED_CLANG := clang-address clang-thread
sanitizing = $(subst -, -fsanitize=,$(@F))
$(addprefix $(SOFTWARE)/,$(SANITIZED_GCC) $(SANITIZED_CLANG)): tests/correct/locks.c $(CORRECT_HEADERS)
	@mkdir -p $(@D)
	@if echo 'int main(void) {}' | $(sanitizing) -x c - -o $@ 2>/dev/null; then \
		echo "CC $@" && $(sanitizing) $(SUBJECT_FLAGS) $< -o $@; fi

QUICK_SOFTWARE := $(CORRECT)/software.json $(SOFTWARE_COPIES) $(SOFTWARE)/numbers \
	$(call if_installed,git,repository) $(call if_installed,gcc,$(SANITIZED_GCC)) \
	$(call if_installed,clang,$(SANITIZED_CLANG))
SLOW_SOFTWARE := $(call if_installed,javac,Pool.class) $(call if_installed,rustc,rust-test) \
	$(call if_installed,go,go-static go-cgo) \
	$(call if_installed,micromamba,free-threaded/bin/python3)

.PHONY: correct correct-programs correct-software correct-software-programs
correct-programs: $(CORRECT_PROGRAMS) $(CORRECT)/scenarios.json
correct-software-programs: $(QUICK_SOFTWARE) $(SLOW_SOFTWARE)
test-programs: correct-programs $(QUICK_SOFTWARE)

correct: all correct-programs
	$(BUILD)/jostle run --time $(CORRECT_TIME) $(CORRECT)/scenarios.json

correct-software: all correct-software-programs
	$(BUILD)/jostle run --time $(SOFTWARE_TIME) $(CORRECT)/software.json
