# shellcheck shell=bash
# --slurm against a real Slurm with two nodes. Each test has namespaces of its own, so the daemons
# can reach nothing but its loopback, and all of them end when it does.

configuration() {
    cat <<END
ClusterName=test
SlurmctldHost=localhost
SlurmUser=root
AuthInfo=socket=$PWD/munge.socket
StateSaveLocation=$PWD/state
SlurmdSpoolDir=$PWD/spool-%n
SlurmctldPidFile=$PWD/controller.pid
SlurmdPidFile=$PWD/%n.pid
SlurmctldLogFile=$PWD/controller.log
SlurmdLogFile=$PWD/%n.log
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/affinity
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
SlurmdParameters=config_overrides
NodeName=left NodeHostname=localhost Port=17001 CPUs=2
NodeName=right NodeHostname=localhost Port=17002 CPUs=2
PartitionName=all Nodes=left,right Default=YES
END
}

both_nodes_idle() {
    [[ $(sinfo --noheader --format='%D %t') == '2 idle' ]]
}

start_cluster() {
    hostname localhost
    ip link set lo up
    ip address add 127.0.0.2/8 dev lo # with only 127.0.0.1, getaddrinfo sees no IPv4
    mkdir -p cluster/{state,spool-left,spool-right}
    unset "${!SLURM_@}" "${!SBATCH_@}"
    export SLURM_CONF=$PWD/cluster/slurm.conf
    (
        cd cluster || exit
        configuration >slurm.conf
        install -m 600 <(head -c 128 /dev/urandom) munge.key
        munged --force --key-file="$PWD/munge.key" --socket="$PWD/munge.socket" \
            --pid-file="$PWD/munge.pid" --log-file="$PWD/munge.log" --seed-file="$PWD/munge.seed"
        slurmctld
        slurmd -N left
        slurmd -N right
    ) 2>cluster/start.log
    eventually both_nodes_idle
}

# on_cluster FUNCTION
on_cluster() {
    local program alone=(unshare --net --uts --pid --mount-proc --kill-child)
    ((EUID == 0)) || skip "starting Slurm needs root"
    PATH=$PATH:/usr/sbin
    for program in slurmctld slurmd sbatch munged ip; do need "$program"; done
    "${alone[@]}" true || skip "namespaces are not allowed here"
    # shellcheck disable=SC2016 # the inner shell expands these
    "${alone[@]}" bash -euo pipefail -c \
        '. "$ROOT/tests/lib.sh"; . "$ROOT/tests/cli/slurm.sh"; start_cluster; "$1"' test "$1"
}

queue_is_empty() {
    [[ -z $(squeue --noheader --states=PENDING,RUNNING) ]]
}

spreads_a_suite() {
    # Each task waits for the other, or a quick first one could hand its node to the second.
    cat >meet <<'END'
echo "$SLURMD_NODENAME" >>nodes
until [ "$(sort -u nodes | wc -l)" = 2 ]; do sleep 0.05; done
END
    cat >scenarios.json <<'END'
{"format": 1, "defaults": {"trials": 3, "timeout": "1m", "command": "sh meet"},
 "scenarios": [{"name": "a"}, {"name": "b"}, {"name": "left-out"},
               {"name": "c", "command": ["sh", "-c", "kill -SEGV $$"]}]}
END
    SQUEUE_PARTITION=another jostle 1 run --slurm 2 --only '?' --no-shrink
    holds '[.cells[] | [.scenario, .verdict]] == [["a", "pass"], ["b", "pass"], ["c", "fail"]]'
    holds '(.problems | length) == 0 and (.seed | test("^[0-9]+$"))'
    [[ $(sort -u nodes | xargs) == 'left right' ]] || die "the nodes used: $(sort -u nodes)"
    [[ -s out/$(jq -r '.cells[2].findings[0].recipe' out/result.json) ]] || die "no recipe"
    shows stdout 'SIGSEGV'
}

keeps_text_and_allocation() {
    # shellcheck disable=SC2016 # nothing may expand it
    local odd=$'it\'s "$(touch expanded)" %a \\ \xff\r\n#SBATCH --hold' folder='a %j $b'
    mkdir "$folder" && cd "$folder" || return
    printf %s "$odd" >wanted
    # shellcheck disable=SC2016 # the trial's shell expands these
    jostle 0 hunt --slurm 2 --sbatch '-c 1 --comment "two words"' --trials 4 --ignore "it's" -- \
        sh -c 'printf %s "$1" | cmp - wanted && grep -q needle && [ "$(nproc)" = 1 ]' sh "$odd" \
        <<<needle
    holds '.cells[0].trials == 4'
    [[ ! -e expanded && -e out/slurm/2.log ]] || die "text was taken for code: $(ls -R)"
    jostle 125 hunt --slurm 2 --sbatch --partition=nowhere -- true
    shows stderr 'sbatch failed.*invalid partition'
}

# Four tests in two tasks, against the night before. The last crashes.
night() {
    printf '%s\n' a b c d >names
    local baseline=()
    [[ ! -e out ]] || baseline=(--baseline out)
    # shellcheck disable=SC2016 # the trial's shell expands these
    jostle 1 suite --slurm 2 "${baseline[@]}" --no-shrink --jobs 1 --trials 20 --list 'cat names' -- \
        sh -c 'echo {test} >>"order-$SLURM_ARRAY_TASK_ID"; [ {test} != d ] || kill -SEGV $$'
}

runs_night_after_night() {
    night
    [[ $(head -n 1 order-2) == b ]] || die "the first night began with $(head -n 1 order-2)"
    echo mine >out/slurm/notes
    rm order-*
    night
    [[ $(head -n 1 order-2) == d ]] || die "the task did not put the test that had failed first"
    holds '.cells[3].findings[0].novelty == "known" and [.history[].nights | length] == [2]'
    night
    [[ $(cd out && echo slurm* slurm/*) == 'slurm slurm-3 slurm/notes' ]] || die "$(ls -R out)"
}

test_tasks_get_the_baseline_and_earlier_nights_are_cleared() {
    on_cluster runs_night_after_night
}

test_a_run_is_spread_and_merged() {
    on_cluster spreads_a_suite
}

test_text_stays_text_and_tasks_stay_in_their_allocation() {
    on_cluster keeps_text_and_allocation
}

# hunt_in_background TASKS: returns once a trial has run in each of the first two.
hunt_in_background() {
    rm -f started-*
    # shellcheck disable=SC2016 # the trial's shell expands it
    env --default-signal=INT "$JOSTLE" hunt --out out --slurm "$1" --time 2m --jobs 1 -- \
        sh -c 'touch started-$SLURM_ARRAY_TASK_ID; sleep 0.3' >stdout 2>stderr &
    submitter=$!
    eventually test -e started-1
    eventually test -e started-2
    job=$(sed -n 's/^Submitted Slurm job \([0-9]*\) .*/\1/p' stderr)
}

ends_with() {
    local status=0
    wait "$submitter" || status=$?
    [[ $status == "$1" ]] || die "exit status $status, not $1"
}

is_cut_short() {
    hunt_in_background 3
    kill -INT "$submitter"
    ends_with 130
    queue_is_empty || die "jobs are left: $(squeue)"
    [[ ! -e started-3 ]] || die "the waiting task was started"
    holds '.interrupted == "SIGINT" and .cells[0].failed == 0'
    holds '.interrupted == "SIGTERM"' out/slurm/2/result.json

    # The results just written to the same folder must not stand in for the task that dies.
    hunt_in_background 2
    scancel --batch --signal=KILL "${job}_2"
    scancel "${job}_1" # this signals the trials too, as the time limit does
    ends_with 125
    holds '.cells[0].failed == 0'
    shows stdout "task ${job}_2 left no result"
    holds 'any(.problems[]; test("^dead: .*_2 .* on (left|right).*see out/slurm-2/2.log"))'
    holds 'any(.problems[]; test("^missing: shard 2 of 2"))'
}

test_ctrl_c_cancels_the_job_and_a_dead_task_bars_a_pass() {
    on_cluster is_cut_short
}

test_mistakes_are_refused_before_submitting() {
    jostle 125 hunt --slurm 2 --shard 1/2 -- true
    shows stderr 'leave out --shard'
    jostle 125 hunt --sbatch --hold -- true
    shows stderr 'needs --slurm'
    jostle 125 hunt --slurm 2 --sbatch long -- true
    shows stderr '"long" is not an option'
    exits 125 "$JOSTLE" hunt --slurm 2 --out 'a\b' -- true
    shows stderr 'has a backslash'
    exits 125 env PATH=/nowhere "$JOSTLE" hunt --slurm 2 -- /bin/true
    shows stderr "cannot run Slurm's sbatch"
    [[ -z $(ls jostle-out) ]] || die "a refusal left a folder"
}

test_an_allotment_holds_where_nothing_enforces_it() {
    exits 0 env SLURM_CPUS_ON_NODE=1 SLURM_MEM_PER_CPU=512 "$JOSTLE" doctor
    shows stdout ' 0\.5 G'
    shows stdout 'jostle keeps 1 busy'
}
