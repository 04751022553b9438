# The bundled models, which scenarios.json finds through {bundled}.
MODELS := $(PARTS)/scenarios
MODEL_PROGRAMS := $(addprefix $(MODELS)/,getenv fork unload exit safepoint)
MODEL_LIBRARIES := $(patsubst %,$(MODELS)/%.so,booster memoryview transport thread_exit \
	plugin_local plugin_key)
MODEL_NODELETE := $(patsubst %,$(MODELS)/%-nodelete.so,plugin_local plugin_key)
MODEL_HEADERS := $(wildcard scenarios/*.h) include/jostle.h
BUNDLED := $(MODEL_PROGRAMS) $(MODEL_LIBRARIES) $(MODEL_NODELETE) $(PARTS)/scenarios.json

# The user's CFLAGS stay out: NDEBUG or a sanitizer would change how the models fail.
define build_model
	@mkdir -p $(@D)
	@echo "CC $@"
	@$(CC) $(PROJECT_FLAGS) -O2 -g -pthread $< $(1) -o $@
endef

$(MODEL_PROGRAMS): $(MODELS)/%: scenarios/%.c $(MODEL_HEADERS)
	$(call build_model,-ldl)

$(MODEL_LIBRARIES): $(MODELS)/%.so: scenarios/%.c $(MODEL_HEADERS)
	$(call build_model,-shared -fPIC $(MODEL_LINK))

NODELETE := -Wl,-z,nodelete
$(MODEL_NODELETE): $(MODELS)/%-nodelete.so: scenarios/%.c $(MODEL_HEADERS)
	$(call build_model,-shared -fPIC $(MODEL_LINK) $(NODELETE))

# Like a C++ runtime, thread_exit.so outlives the plugin that brings it in.
LOCAL_PLUGINS := $(MODELS)/plugin_local.so $(MODELS)/plugin_local-nodelete.so
$(MODELS)/thread_exit.so: MODEL_LINK = $(NODELETE)
$(LOCAL_PLUGINS): MODEL_LINK = -L$(MODELS) -l:thread_exit.so -Wl,-rpath,'$$ORIGIN'
$(LOCAL_PLUGINS): $(MODELS)/thread_exit.so

$(PARTS)/scenarios.json: scenarios.json
	@mkdir -p $(@D)
	@cp $< $@

.PHONY: models run
models: $(BUNDLED)
all: models

run: all
	@$(BUILD)/jostle run scenarios.json
