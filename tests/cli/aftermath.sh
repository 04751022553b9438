# shellcheck shell=bash disable=SC2016 # the trials' own shells expand what is quoted
# Nothing is left behind or lost, whatever a trial does and however the run ends.

HABITS=$PROGRAMS/habits

# Hangs, with one descendant that leaves the session and one that ignores SIGTERM.
stubborn() {
    cat >stubborn <<'END'
touch "$TMPDIR/litter"
(setsid sh -c 'echo $$ >>pids; exec sleep 170' &)
sh -c 'trap "" TERM INT HUP; echo $$ >>pids; exec sleep 170' &
echo $$ >>pids
wait
END
    mkdir -p scratch
    : >pids
    export TMPDIR=$PWD/scratch
}

has_lines() {
    (($(wc -l <"$2") >= $1))
}

nothing_is_left() {
    local pid
    while read -r pid; do
        [[ ! -e /proc/$pid ]] || return 1
    done <pids
    [[ -z $(ls -A scratch) ]]
}

test_after_a_timeout() {
    stubborn
    finds '.kind == "timeout"' --no-shrink --timeout 500ms -- sh stubborn
    nothing_is_left || die "something was left"
}

test_after_a_signal() {
    cat >scenarios.json <<'END'
{"format": 1, "scenarios": [{"name": "a", "command": "sh -c 'kill -ABRT $$'"}, {"name": "b", "command": "sh stubborn"}]}
END
    for signal in INT TERM HUP KILL; do
        stubborn
        env --default-signal "$JOSTLE" run --no-shrink --out "$signal" >stdout 2>stderr &
        local driver=$! status=0
        eventually has_lines 3 pids
        kill "-$signal" "$driver"
        wait "$driver" || status=$?
        ((status == 128 + $(kill -l "$signal"))) || die "status $status after SIG$signal"
        if [[ $signal == KILL ]]; then
            eventually nothing_is_left
        else
            nothing_is_left || die "something was left after SIG$signal"
            holds '[.cells[].verdict] == ["fail", "skip"]' "$signal/result.json"
        fi
    done
}

test_after_a_guardian_is_killed() {
    stubborn
    "$JOSTLE" hunt --out out -- sh stubborn >stdout 2>stderr &
    local driver=$! status=0 guardian
    eventually has_lines 3 pids
    guardian=$(xargs <"/proc/$driver/task/$driver/children")
    lacks "/proc/$guardian/comm" jostle
    kill -KILL "$guardian"
    wait "$driver" || status=$?
    ((status == 125)) || die "exit status $status"
    nothing_is_left || die "something was left"
}

test_a_zombie_left_with_the_fork_server_does_not_hang_the_run() {
    jostle 0 hunt --trials 4 -- "$HABITS" thread sibling
}

test_a_descendant_that_may_not_be_killed_does_not_hang_the_run() {
    setpriv --reuid 65534 true || skip "cannot become another user"
    mkfifo -m 666 changed
    exits 0 setpriv --bounding-set -kill --inh-caps -kill "$JOSTLE" hunt --out out --trials 1 --perturb none -- sh -c \
        'setpriv --reuid 65534 sh -c "echo \$\$ >&3; exec sleep 170" 3>changed & head -n 1 changed >pid'
    kill "$(<pid)"
}

test_a_failure_is_kept_if_a_signal_comes_while_it_is_looked_into() {
    "$JOSTLE" hunt --out out -- sh -c 'mkdir once && kill -ABRT $$; touch again; sleep 170' >stdout 2>stderr &
    local driver=$!
    eventually test -e again
    kill "$driver"
    wait "$driver" || true
    holds '.cells[0] | .verdict == "fail" and .findings[0].signal == "SIGABRT" and .findings[0].recipe'
}

test_no_core_files_pile_up() {
    ulimit -c unlimited || skip "core files are not allowed"
    finds '.kind == "crash"' --no-shrink -- sh -c 'grep "core file" /proc/self/limits; kill -SEGV $$'
    shows out/logs/* 'size +1 '
    [[ -z $(find . -name 'core*') ]] || die "a core file was left"
}

test_an_unwritable_folder_is_a_clear_error() {
    exits 125 "$JOSTLE" hunt --out /proc/self/out -- true
    shows stderr 'cannot create /proc/self/out'
    TMPDIR=$PWD/missing jostle 125 hunt -- true
    shows stdout 'scratch folder'
}

test_a_disk_that_fills_up_loses_neither_the_failure_nor_earlier_results() {
    mkdir small
    unshare -rm mount -t tmpfs none small || skip "cannot mount a small disk"
    unshare -rm sh -c 'mount -t tmpfs -o size=256k none small
        "$0" hunt --out small --trials 1 -- true
        "$0" hunt --out small --no-shrink -- sh -c "cat /dev/zero >small/filling; kill -SEGV \$\$" >stdout 2>stderr
        echo $? >status
        cp -r small out' "$JOSTLE"
    shows status '^(1|125)$'
    shows stdout SIGSEGV
    shows stderr 'No space left'
    holds '.cells[0].scenario == "true"'
    [[ -z $(find out -name '*.part') ]] || die "a draft was left"
}

test_a_limit_on_file_size_is_a_clear_error() {
    exits 125 bash -c 'ulimit -f 64; exec "$0" hunt --out out -- true' "$JOSTLE"
    cat stdout stderr >both
    shows both 'File too large'
}

test_endless_output_keeps_its_head_and_tail() {
    finds '.kind == "exit"' --no-shrink --failure last -- sh -c \
        'echo first; head -c 120M /dev/zero; grep VmHWM /proc/$PPID/status; echo last; exit 1'
    shows out/logs/* '^first'
    shows out/logs/* 'bytes left out'
    shows out/logs/* 'VmHWM:\s+[0-9]{1,5} kB'
    (($(stat -c %s out/logs/*) < 100000)) || die "the log is not bounded"
    finds '.kind == "timeout"' --no-shrink --timeout 300ms -- yes
}

has_run() {
    [[ -e runs ]] && (($(stat -c %s runs) >= $1))
}

# Kilobytes of private memory, descriptors, and files, of a driver and its one guardian.
footprint() {
    local pids=("$1" "$(xargs <"/proc/$1/task/$1/children")") folders
    folders=("${pids[@]/#//proc/}")
    awk '/RssAnon/ { sum += $2 } END { print sum }' "${folders[@]/%//status}"
    find "${folders[@]/%//fd}" -type l 2>/dev/null | wc -l || true # they come and go
    find out scratch | wc -l
}

test_many_trials_leave_memory_descriptors_and_disk_flat() {
    mkdir scratch
    TMPDIR=$PWD/scratch "$JOSTLE" hunt --out out --time 3m --jobs 1 \
        --keep-going --no-shrink -- "$HABITS" thread count every=2 crash=11 >stdout 2>stderr &
    local driver=$!
    eventually has_run 400
    footprint "$driver" >sizes
    eventually has_run 1600
    footprint "$driver" >>sizes
    kill "$driver"
    wait "$driver" || true
    jq -s . sizes >sizes.json
    holds '.[4] - .[1] < 4 and .[5] - .[2] < 4' sizes.json
    # Under AddressSanitizer, resident size measures its allocator and not ours.
    grep -qa __asan_init "$JOSTLE" || holds '.[3] - .[0] < 1000' sizes.json
    holds '.cells[0] | .failed > 400 and (.findings | length) == 1'
}

test_throttling_causes_no_false_deadlock() {
    # The leak check stops a guardian's threads as it exits, and our SIGCONT would hang it there.
    export ASAN_OPTIONS=detect_leaks=0
    "$JOSTLE" hunt --out out --trials 60 --jobs 4 --timeout 1h -- "$HABITS" child rally >stdout 2>stderr &
    local driver=$! guardian guardians
    while [[ ! -e out/result.json ]] && kill -0 "$driver"; do
        read -ra guardians <"/proc/$driver/task/$driver/children" || true
        for guardian in "${guardians[@]}"; do
            # The guardian goes on looking while its trial stands still.
            kill -STOP -- "-$guardian" || continue
            kill -CONT "$guardian" || true
            sleep 0.005
            kill -CONT -- "-$guardian" || true
        done 2>/dev/null
    done
    wait "$driver" || die "a correct program failed"
    holds '.cells[0].trials == 60'
}

test_a_suspended_job_causes_no_false_timeout() {
    "$JOSTLE" hunt --out out --trials 1 --timeout 2s -- sh -c \
        'echo $PPID >guardian; kill -STOP 0; sleep 0.1' >stdout 2>stderr &
    local driver=$!
    eventually test -s guardian
    eventually grep -q '(stopped)' "/proc/$(<guardian)/status"
    sleep 2.5
    kill -CONT -- "-$(<guardian)"
    wait "$driver" || die "the time of the suspension was counted"
}

test_a_trial_that_scribbles_on_the_arena_harms_only_itself() {
    local ending status
    for ending in thread crash=6 deadlock; do
        status=0
        "$JOSTLE" hunt --out out --trials 6 --keep-going --no-shrink --timeout 300ms -- \
            "$HABITS" thread count scribble "$ending" >stdout 2>stderr || status=$?
        [[ $status == [01] || $status == 125 ]] || die "exit status $status"
        lacks stderr 'Sanitizer|runtime error'
        holds '.cells[0] | .trials > 0 or .verdict == "error"'
    done
}

test_escape_sequences_do_not_reach_the_terminal() {
    local noise='printf "error: \033[2J\033]0;title\007\302\233 6n\r\377 end\n";'
    jostle 1 hunt --no-shrink -- sh -c "$noise"' kill -ABRT $$'
    cat stdout stderr out/summary.md out/junit.xml >printed
    jostle 125 hunt -- sh -c "$noise exit 1"
    cat stdout stderr out/summary.md out/junit.xml >>printed
    shows printed 'title'
    LC_ALL=C lacks printed $'[\033\007\r\377]|\302\233'
}
