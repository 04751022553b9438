UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*_test.c))
TEST_PROGRAMS := $(addprefix $(BUILD)/,$(basename \
	$(wildcard tests/programs/*.c tests/programs/*.cpp)))

$(UNIT_TESTS): $(BUILD)/%: $(BUILD)/obj/%.o $(LIBRARY)
	$(call link,$(DRIVER_FLAGS) $(DRIVER_LIBS) -lcmocka)

# Programs for jostle to test are built as a user's would be, whatever our own flags are.
SUBJECT_FLAGS := -O2 -g -pthread -D_GNU_SOURCE -Iinclude -Wall -Wextra $(if $(WERROR),-Werror)

$(BUILD)/tests/programs/%: tests/programs/%.c
	@mkdir -p $(@D)
	@$(CC) $(SUBJECT_FLAGS) $< -o $@

$(BUILD)/tests/programs/%: tests/programs/%.cpp
	@mkdir -p $(@D)
	@$(CXX) $(SUBJECT_FLAGS) $< -o $@ $(SUBJECT_LIBS)

# Other rules.mk files add what the tests need to test-programs.
.PHONY: test test-programs test-slurm
test-programs: $(UNIT_TESTS) $(TEST_PROGRAMS)

test: all test-programs
	@BUILD=$(BUILD) tests/run $(if $(ONLY),'$(ONLY)')

# `make deps test-slurm` installs Slurm, without which `make test` skips these.
test-slurm: all test-programs
	@BUILD=$(BUILD) tests/run 'slurm/*'

include $(wildcard tests/*/rules.mk)
