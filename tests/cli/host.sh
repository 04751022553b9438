# shellcheck shell=bash
# jostle-host on its own.

# host STATUS ARG...
host() {
    [[ -e workload.so ]] || cc -shared -fPIC -I"$ROOT/include" -xc - -o workload.so <<'END'
#include <jostle.h>
#include <stdlib.h>
#include <unistd.h>
static _Atomic long calls;
static void *volatile last;
JOSTLE_FUNCTION(begin) { call->state = &calls; return 0; }
JOSTLE_FUNCTION(count) { ++*(_Atomic long *)call->state; return call->thread >= call->threads; }
JOSTLE_FUNCTION(total) { return calls == call->threads * call->iterations ? 0 : 7; }
JOSTLE_FUNCTION(leak) { last = malloc(4096); return 0; }
JOSTLE_FUNCTION(churn) { free(malloc(1 + call->iteration * 977)); return 0; }
JOSTLE_FUNCTION(crowd) { churn(call); return usleep(call->iteration ? 5000 : 0); }
END
    exits "$1" "$BUILD/lib/jostle/jostle-host" ./workload.so "${@:2}"
}

test_every_actor_runs_every_iteration() {
    JOSTLE_MEASURE=1 host 0 --setup begin --actor count:3 --actor count:2 --check total --iterations 9
    shows stdout '^jostle-host: calls a second: [1-9]'
    host 0 --setup begin --actor count:3 --check total --iterations 9 --max-growth 1000000
    host 1 --actor churn:1 --check total
    shows stderr 'total returned 7'
    host 87 --actor absent:1
    shows stderr 'undefined symbol: absent'
}

test_a_leak_is_growth_and_busy_arenas_are_not() {
    host 86 --actor leak:2 --iterations 100 --max-growth 100000
    shows stderr 'the heap grew by 6[0-9]{5} bytes'
    host 0 --actor churn:64 --iterations 300 --max-growth 100000
    MALLOC_ARENA_MAX=64 host 0 --actor crowd:64 --iterations 2 --max-growth 20000
}
