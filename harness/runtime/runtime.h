/*
 * The preloaded runtime follows a plan and records events; it decides nothing.
 *
 * Unless its comment says otherwise, every function declared here may run in a signal handler or
 * after a fork: it allocates nothing from the program's heap, takes none of libc's locks, keeps
 * errno, and holds no descriptor while another thread exists.
 */
#pragma once

#include "harness/runtime/bytes.h"
#include "harness/runtime/machine.h"
#include "harness/runtime/preloading.h"
#include "harness/runtime/protocol.h"
#include "harness/runtime/real.h"
#include "harness/runtime/stubs.h"
#include "harness/runtime/system.h"

#include <gnu/libc-version.h>
#include <link.h>
#include <string.h>

struct process {
    struct arena *arena; /* NULL outside a trial, and then every wrapper only forwards */
    uint32_t orders;     /* enum order */
    int pid;
    bool concurrent;
    bool active;            /* concurrent, with pauses to make or a trace to keep */
    uint32_t watched_calls; /* a bit for each enum call; all of them once it is active */
    bool was_started;       /* by another process of the trial, through exec */
    bool probed;            /* some of its code has been patched */
    _Atomic bool retired;   /* and may not be any more */
    bool may_serve;         /* will become a fork server at its first thread, if that is safe */
    bool tainted;           /* has made state that a fork would share or lose */
    bool confined;          /* by seccomp, so that a system call of ours could kill it */
    int owned_locks;        /* held, and tied to the thread's id; counted while `may_serve` */
    bool threaded;          /* has started a thread, or is a fork of one that had */
};

struct thread {
    struct thread_record *record;  /* NULL until adopted */
    struct thread_record *spawned; /* the last program that it started */
    bool busy;                     /* inside the runtime, so nested points are passed over */
    bool cancels_anywhere;         /* has asked for asynchronous cancellation */
    bool in_own_work;              /* see OWN_WORK */
    uint64_t hidden;               /* signals that the program thinks are blocked */
    uint64_t beside_hidden;        /* those that were really blocked with them */
    uint64_t hidden_by_handlers;   /* those of them that a handler's return would unblock */
    uint64_t put_off;              /* signals that came before we knew which are hidden */
    uint8_t waiting_in;            /* enum call */
    uintptr_t waiting_for;
    uintptr_t touched; /* by the last instruction that had a pause */
    uint32_t threads_made, forks_made, programs_made, pauses;
    uint32_t programs_running; /* spawned, and not yet waited for */
    stack_t own_signal_stack;
    bool has_program_signal_stack;
};

extern struct process process;
extern _Thread_local struct thread self;

/*
 * Until the end of the block, the thread touches nothing that the program gave it, so a fault is
 * the runtime's own and no finding.
 */
#define OWN_WORK                                                                                   \
    __attribute__((cleanup(own_work_restore), unused)) bool was_own = own_work_set(true)

static inline bool own_work_set(bool own)
{
    bool before = self.in_own_work;
    atomic_signal_fence(memory_order_seq_cst);
    self.in_own_work = own;
    atomic_signal_fence(memory_order_seq_cst);
    return before;
}

static inline void own_work_restore(const bool *before)
{
    own_work_set(*before);
}

/* bytes.c: the rest of the first text that starts with `prefix`; NULL if none does. */
const char *first_after_prefix(char *const *texts, const char *prefix);

/* Writes a number so that it stops at `end`, and returns where it starts. */
char *digits_before(char *end, uint32_t number);

/* Measures what is written, and keeps it too if it has bytes. */
struct text {
    char *bytes;
    size_t length;
};
void write_bytes(struct text *text, const char *bytes, size_t count);
void write_text(struct text *text, const char *part);

/* environment.c. `start` gets the environment that suits the program, and gives the result. */
enum { MOST_STACK_BYTES = 64 << 10 }; /* a larger environment or command is passed on as it is */
typedef int program_starter(char *const *environment, void *request);
const char *environment_arrive(char **environment); /* returns the arena's path, or NULL */
bool environment_is_complete(char *const *environment);
bool environment_leads_here(char *const *environment); /* to this runtime and this arena */
int environment_pass_on(char *const *environment, enum preloading preloading,
                        program_starter *start, void *request);

/* start.c */
bool runtime_is_sanitized(void);
void runtime_begin_trial(void);
void runtime_become_concurrent(void);
void runtime_stand_down(void);
bool runtime_in_borrowed_memory(void); /* in a child of vfork, say */

/* server.c: returns in each trial forked, or at once if it is not safe. Not in a handler. */
void server_run(enum launch launch);

/* log.c. A blob is 0 when there is no room. */
void log_fact(enum fact fact);
void log_event(enum event_kind kind, struct event event);
uint32_t log_words(const uint64_t *words, size_t count);
uint32_t log_text(const char *prefix, const char *text);
bool log_has_room(uint32_t words_kept_back);
bool log_has_room_for_blocks(void); /* for the stacks that allocate and free them */
uint32_t log_reserve(size_t words);
uint32_t log_stack(const ucontext_t *interrupted);
uint32_t log_stack_if_detailed(const ucontext_t *interrupted);

/* stack.c. Frames are addresses inside instructions; `frames[0]` counts those that follow. */
void stack_capture(uint64_t *frames, size_t room, const ucontext_t *interrupted);

/* threads.c */
void threads_prepare(void); /* not in a handler */
void threads_begin_trial(void);
void threads_note_reaped(pid_t child); /* its threads then count as joined */
bool threads_are_all_joined(void);     /* there were some, and the caller is the only one left */
struct thread_record *thread_self(void);
uint16_t thread_index(void);
/* Gives a name to a program that starts without fork. Its pid may be 0 until spawn has returned. */
struct thread_record *threads_note_spawn(pid_t child);
pid_t threads_end_spawn(struct thread_record *record, pid_t child); /* returns the pid, if known */

/* scheduler.c */
struct visit;
struct next_touch {
    uintptr_t address, argument; /* as in an EVENT_PAUSE */
    uint32_t size;
    struct visit *visit; /* NULL except before an instruction */
};
struct stop {
    int index; /* in the plan */
    uint32_t rank, visit;
    struct next_touch touch;
};
void scheduler_pause(const struct stop *stop, const ucontext_t *interrupted);
uint64_t scheduler_budget_left_ns(void);
void scheduler_begin_stall(void); /* when a lone thread starts another */
uint32_t scheduler_ticket(void);  /* take it before checking whether a wait would block */
void scheduler_wait(uintptr_t object, enum thread_state state, uint32_t ticket);
void scheduler_woken(void);
void scheduler_wake(uintptr_t object);
void scheduler_thread_ended(void);

/*
 * points.c: where a thread may pause. `first` is the first pause at a site, and `object` what the
 * instruction there touches. Passing counts the visit unless a pause is due; then it needs a stop.
 */
void points_begin_trial(void);
void points_after_fork(void);
void points_locate(uint64_t module, uintptr_t bias, bool loaded);
bool points_pass(int first, bool after, uintptr_t object);
void points_stop(int first, bool after, struct next_touch touch, const ucontext_t *interrupted);
void point_of_life(enum site_kind kind, bool after);
void point_before_call(enum call call, uintptr_t caller);
void point_before_close(uintptr_t caller, int descriptor);
void point_after_call(enum call call, uintptr_t caller);

/* visits.c. False if the thread is not to go on in its stub. It may change the third argument. */
bool probe_stop(uint32_t ticket, struct arguments *arguments, ucontext_t *context);
void visit_go_halfway(struct visit *visit);

/* sequences.c. If a probe may be inside a restartable sequence, its trap asks the second. */
bool sequences_may_hold(uint32_t offset);
bool sequences_abort(ucontext_t *context);

/* tracing.c */
struct access {
    const struct probe *probe;
    uint32_t ticket;
    uint8_t uses[2]; /* enum range_use */
    uintptr_t addresses[2];
    size_t size;
};
void tracing_begin(void);
void tracing_after_fork(void);
bool tracing_samples(
    uint32_t ticket); /* whether this visit will be logged, with room for a stack */
void tracing_note_access(const struct access *access, const ucontext_t *interrupted);
void tracing_note_intent(const struct access *access); /* before a pause */
bool tracing_wants_call(enum call call);
void tracing_note_call(enum call call, uintptr_t caller, uintptr_t object, size_t size);
uint32_t tracing_synchronise(void); /* after logging what orders threads; returns the new epoch */
void tracing_open_window(void);     /* to explain, has each thread log a new sample of each site */
void tracing_log_totals(void);
void tracing_end_thread(void);

/* mappings.c */
uint64_t mappings_identity(uintptr_t address); /* 0 unless other processes can share it */
void mappings_log(void);

/* layout.c */
struct loaded_module {
    const struct link_map *link;
    uintptr_t bias, start, end;
    const ElfW(Phdr) * segments;
    size_t segment_count;
    uint64_t key;
    bool logged, logged_concurrent; /* the second, once it could have probes */
};
struct code { /* an executable segment; zeroed, it stands before the first */
    uintptr_t start, end;
    size_t next_segment;
};
void layout_prepare(void);
size_t layout_segments(const struct link_map *link, const ElfW(Phdr) * *segments); /* how many */
bool layout_describe(struct loaded_module *module, const struct link_map *link);
bool layout_next_code(const struct loaded_module *module, struct code *code);
uint32_t layout_log_path(const struct loaded_module *module);

/* old_glibc.c */
bool old_glibc_prepare_fork(void); /* false if _Fork cannot work */

/* modules.c */
const struct r_debug *modules_loader(void);
void modules_watch(void); /* only while the process has one thread */
void modules_begin_trial(void);
void modules_activate(void);
void modules_log(void);
void modules_log_pages(void); /* only as the process ends: it needs a descriptor */
bool modules_is_loader(uintptr_t address);

/* probes.c */
void probes_set(const struct loaded_module *module);
void probes_forget(const struct loaded_module *module);
void probes_freeze(bool frozen); /* while modules are being unmapped */
void probes_after_fork(void);
/* These lift probes for good. `why` is logged if that loses any, now or later. */
void probes_spare(uintptr_t start, uintptr_t end, enum fact why);
void probes_spare_libc(void);
void probes_retire(enum fact why); /* all of them */

/* traps.c. False if the signal is not ours. */
bool probes_handle_trap(const siginfo_t *info, ucontext_t *context);
bool probes_handle_fault(const siginfo_t *info, ucontext_t *context);
bool probes_may_explain(const siginfo_t *info, const ucontext_t *context); /* a fatal signal */
/*
 * Hiding makes a context what it would be without probes. Going on undoes that, unless the
 * registers were changed meanwhile; then, as when nobody goes on, the visit is given up.
 */
struct hidden_probe {
    const struct patched_module *module; /* NULL if the thread was in no stub */
    uint64_t registers[MACHINE_CONTEXT_WORDS], shown;
    uintptr_t frame;
};
void probes_hide(ucontext_t *context, struct hidden_probe *hidden);
void probes_go_on(ucontext_t *context, const struct hidden_probe *hidden);

/* cancel.c */
bool cancel_hold_off(void); /* whether it changed anything */
void cancel_allow(void);

/* updates.c */
struct update {
    uintptr_t address;
    size_t size; /* 0 if the instruction is of another kind */
    uint64_t loaded;
    uint32_t pauses;
};
struct update update_begin(const struct instruction *instruction, uintptr_t address);
void update_finish(const struct update *update);
bool word_is_readable(uintptr_t address, size_t size);
uint64_t word_load(uintptr_t address, size_t size); /* of 1, 2, 4 or 8 bytes */

/* copies.c. The first returns how many bytes it copied, which may be none. */
size_t copy_first_half(const struct arguments *call);
void copy_rest(struct arguments *call, size_t copied);

/* overtaking.c. Finishing is true if it has done the load, and moved the context past it. */
void overtaking_begin(const struct probe *store, uintptr_t stored_at, const ucontext_t *context);
bool overtaking_is_due(const struct probe *load);
bool overtaking_finish(const struct probe *load, uintptr_t address, ucontext_t *context);
void overtaking_call_off(void);     /* when the thread gets a signal */
void overtaking_note_barrier(void); /* before a call that interrupts other processors */

/* signals.c, masks.c */
void signals_install(void);
uint64_t signals_to_hear(void); /* those that are kept out of masks */
void signals_notice_unseen(void);
void signals_restore_default(int number);
void masks_adopt_thread(void);
uint64_t masks_hidden(uint64_t real_mask); /* the signals that only the program thinks blocked */
uint64_t masks_make_real(void);            /* blocks the hidden signals, and returns them */
void signal_stack_install(void);
void signal_stack_release(void);

/* deaths.c */
void deaths_note_status(pid_t child, int status); /* the child is 0 if unknown */
void deaths_note_sending(int number, pid_t pid, bool to_another_thread);

/* effects.c */
void effects_note_alarm(void);
void effects_note_reading(const char *path);
void effects_note_draw(size_t bytes, unsigned flags); /* as getrandom takes them */

/* crash.c */
bool crash_is_own(int number, const siginfo_t *info, const ucontext_t *context);
void crash_report(int number, siginfo_t *info, ucontext_t *context);
void crash_report_stuck(const ucontext_t *context);
void crash_wait_for_report(void);
void crash_admit_debugger(void); /* once in each process: a fork does not inherit it */
void crash_park(void);

/* heap.c */
void heap_prepare(void); /* not in a handler */
bool heap_is_foreign(void);
bool heap_is_freed(uintptr_t address); /* whether it is in a block that is in quarantine */
void heap_log_past(uintptr_t address);
void heap_check_quarantine(void);
void heap_note_minding(void); /* of its memory, so that it would take the quarantine for a leak */
