/* Between the `unload` program, its plugins and the runtime library that one of them links. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

/* What a plugin exports. */
void plugin_work(void);

/* Has the calling thread run `destroy(object)` when it ends or calls exit. */
void at_thread_exit(void (*destroy)(void *), void *object);

#ifdef __cplusplus
}
#endif
