# The five bugs on the real software. `make real COMPONENTS='lightgbm nsync ucx'` installs only
# those; the cells of whatever is missing are skipped.
REAL ?= $(BUILD)/real

.PHONY: real-fetch real real-more
real-fetch:
	@CC='$(CC)' CXX='$(CXX)' real/install '$(REAL)' $(COMPONENTS)

real: all real-fetch
	@$(BUILD)/jostle run '$(REAL)/scenarios.json'

# Real bugs at the size of a unit test, as the benchmark hunts them.
real-more: all real-fetch
	@$(BUILD)/jostle run '$(REAL)/more.json'
