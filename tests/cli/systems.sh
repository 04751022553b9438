# shellcheck shell=bash disable=SC2016 # the trials' own shells expand what is quoted
# What other kernels, sandboxes and toolchains do in their own way.

HABITS=$PROGRAMS/habits

# traced STATUS SUBCOMMAND ARG...: jostle, with the prctl calls of all its processes in ./calls.
traced() {
    need strace
    strace -o /dev/null true || skip "strace may not trace here"
    # LeakSanitizer needs ptrace for itself.
    ASAN_OPTIONS=detect_leaks=0 exits "$1" strace -f -o calls -e trace=prctl -e signal=none \
        "$JOSTLE" "$2" --out out "${@:3}"
}

test_a_hung_child_has_asked_yama_to_admit_gdb() {
    finds '.kind == "deadlock"' --no-shrink -- "$HABITS" child deadlock
    cp out/recipes/*.json recipe.json
    printf '#!/bin/sh\necho "$3" >attached\n' >gdb && chmod +x gdb
    PATH=$PWD:$PATH traced 1 replay recipe.json --trials 1 --gdb
    shows calls "^$(<attached) +prctl\(PR_SET_PTRACER, PR_SET_PTRACER_ANY"
}

test_a_crash_is_kept_from_collectors_unless_it_wants_a_core() {
    traced 1 hunt --no-shrink --trials 1 -- sh -c 'kill -ABRT $$'
    shows calls 'PR_SET_DUMPABLE, (0|SUID_DUMP_DISABLE)'
    (ulimit -c 1) || skip "core files are forbidden here"
    traced 1 hunt --no-shrink --trials 1 -- sh -c 'ulimit -c 1; kill -ABRT $$'
    lacks calls PR_SET_DUMPABLE
}

# As GNU make 4.4 waits for a token, whichever make is installed.
test_only_a_job_server_inside_the_trial_is_no_way_out() {
    local waits='mkfifo "$TMPDIR/$1" && read -r token <>"$TMPDIR/$1"'
    finds '.kind == "deadlock"' --no-shrink --timeout 1h -- sh -c 'set -- "GMfifo$$"; '"$waits"
    finds '.kind == "timeout"' --no-shrink --timeout 300ms -- sh -c "$waits" sh "GMfifo$$"
}

test_a_script_with_crlf_line_ends_is_named() {
    local first
    for first in '#!/bin/sh' '#! /usr/bin/env sh'; do
        printf '%s\r\ntrue\r\n' "$first" >script && chmod +x script
        jostle 125 hunt -- ./script
        holds '.cells[0].reason | test("script: its lines end in CRLF")'
    done
    jq -n '{format: 1, scenarios: [{name: "a", command: "true", services: [{command: "./script"}]}]}' \
        >scenarios.json
    jostle 125 run
    holds '.cells[0].reason | test("script: its lines end in CRLF")'
    printf '#!/bin/true -w\r\n' >script
    jostle 0 hunt --trials 2 --perturb none -- ./script
}

test_a_rust_finding_and_its_recipe_outlive_a_change_of_mangling() {
    need rustc
    needs_instruction_pauses
    cat >ids.rs <<'END'
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
struct Ids<T>(AtomicUsize, T);
impl<T> Ids<T> {
    #[inline(never)]
    fn next<U>(&self, _: U) -> usize {
        let id = self.0.load(SeqCst);
        self.0.store(id + 1, SeqCst);
        id
    }
}
static IDS: Ids<u8> = Ids(AtomicUsize::new(0), 0);
fn main() {
    let other = std::thread::spawn(|| IDS.next(()));
    assert_ne!(IDS.next(()), other.join().unwrap());
}
END
    unset MAKEFLAGS
    RUSTC_BOOTSTRAP=1 rustc -O -g -Zunstable-options -Csymbol-mangling-version=legacy ids.rs
    finds 'any(.pauses[]; .function == "ids::Ids<>::next")' -- RUST_BACKTRACE=0 ./ids
    mv out old
    rustc -O -g -Csymbol-mangling-version=v0 ids.rs
    jostle 1 replay old/recipes/ids-1.json
    holds 'any(.cells[0].pauses[]; .function == "ids::Ids<>::next" and .fired > 0)'
    finds ".id == $(jq '.cells[0].findings[0].id' old/result.json)" -- RUST_BACKTRACE=0 ./ids
}

# glibc turns shadow stacks on only if every library is marked for them.
test_the_runtime_is_never_marked_for_shadow_stacks() {
    needs_instruction_pauses
    local part
    exits 0 env -u MAKEFLAGS make -C "$ROOT" BUILD="$PWD" CFLAGS=-fcf-protection=full \
        "$PWD"/obj/harness/{common/error.o,runtime/calls.o}
    for part in common/error runtime/calls; do readelf -n "obj/harness/$part.o" >"${part%/*}"; done
    shows common SHSTK
    lacks runtime SHSTK
}

test_under_gvisor_a_race_is_found_and_its_mended_twin_passes() {
    need runsc
    needs_instruction_pauses
    local sandbox=(runsc --root "$PWD/state" --network=none "do" --force-overlay=false)
    "${sandbox[@]}" true || skip "gVisor does not run here"
    cc -O2 -g -pthread "$ROOT/bench/programs/tuning/account_balance.c" -o racy
    cc -O2 -g -pthread -DFIXED "$ROOT/bench/programs/tuning/account_balance.c" -o mended
    exits 0 "${sandbox[@]}" "$JOSTLE" hunt --out "$PWD/out" --trials 40 --time 1m -- "$PWD/mended"
    holds '.cells[0] | .verdict == "pass" and .trials >= 40 and .failed == 0 and all(.notes[]; test("copies") | not)'
    exits 1 "${sandbox[@]}" "$JOSTLE" hunt --out "$PWD/out" --time 1m --no-shrink -- "$PWD/racy"
    holds '.cells[0].findings[0].kind == "crash"'
    exits 0 "${sandbox[@]}" "$JOSTLE" doctor
    shows stdout 'yes instruction pauses'
}
