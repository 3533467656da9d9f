#!/usr/bin/env bash
# Starts a Slurm cluster of two nodes on loopback, runs a night on it with reports/slurm/submit.sh,
# and checks the merged report against one unsharded run. It leaves no process and no file behind.
#
#   test-slurm.sh PATH/TO/spirv-assay
#
# Needs root, and Debian's slurmctld, slurmd, slurm-client, munge and iproute2.
set -euo pipefail

fail() {
    echo "error: $*" >&2
    exit 2
}

(($# == 1)) || fail "usage: $0 PATH/TO/spirv-assay"
((EUID == 0)) || fail "slurmd needs root"
PATH=$PATH:/usr/sbin
for tool in munged slurmctld slurmd sbatch ss; do
    command -v $tool >/dev/null ||
        fail "$tool is missing: apt-get install slurmctld slurmd slurm-client munge iproute2"
done

repository=$(dirname "$(dirname "$(realpath "$0")")")
SPIRV_ASSAY=$(realpath "$1")
cluster=$(mktemp -d)
export SPIRV_ASSAY SPIRV_ASSAY_CONFIG=$cluster/night.toml SLURM_CONF=$cluster/slurm.conf
daemons=()

clean_up() {
    local status=$?
    ((status == 0)) || tail -n 20 "$cluster"/*.log "$cluster"/night/log-*.txt >&2 || true
    if [[ -v is_up ]]; then
        scancel --partition=all || true
        await 30 "the jobs did not end" queue_is_empty || true
    fi
    ((${#daemons[@]} == 0)) || kill "${daemons[@]}" || true
    wait
    rm -rf "$cluster"
}
trap clean_up EXIT

# await SECONDS COMPLAINT COMMAND...
await() {
    local deadline=$((SECONDS + $1)) complaint=$2
    shift 2
    until "$@"; do
        ((SECONDS < deadline)) || { echo "error: $complaint" >&2 && return 2; }
        sleep 0.5
    done
}

# start NAME COMMAND...
start() {
    "${@:2}" >"$cluster/$1.log" 2>&1 &
    daemons+=($!)
}

is_listening() { [[ $(ss -Hltn "sport = :$1") ]]; }
nodes_are_idle() { [[ $(sinfo -h -t idle -o %D) == 2 ]]; }
queue_is_empty() { [[ -z $(squeue -h) ]]; }

# Three free ports in a row, below those that the kernel hands out.
port=16817
while is_listening $port || is_listening $((port + 1)) || is_listening $((port + 2)); do
    port=$((port + 3))
done

host=$(hostname -s)
cat >"$SLURM_CONF" <<CONF
ClusterName=assay
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=$port
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=$cluster/munge.socket
StateSaveLocation=$cluster/state
SlurmdSpoolDir=$cluster/spool-%n
SlurmctldPidFile=$cluster/slurmctld.pid
SlurmdPidFile=$cluster/slurmd-%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=one NodeHostname=$host NodeAddr=127.0.0.1 Port=$((port + 1)) CPUs=1
NodeName=two NodeHostname=$host NodeAddr=127.0.0.1 Port=$((port + 2)) CPUs=1
PartitionName=all Nodes=one,two Default=YES
CONF

# A compiler that is wrong on purpose, so that there are findings to merge.
cat >"$SPIRV_ASSAY_CONFIG" <<'CONF'
cases = 60
jobs = 1
profiles = ["convert"]
[targets.faulty]
target = "builtin:convert-sign-from-type"
CONF

(umask 077 && head -c 1024 /dev/urandom >"$cluster/munge.key")
start munged munged --foreground --force --key-file="$cluster/munge.key" \
    --socket="$cluster/munge.socket" --pid-file="$cluster/munged.pid" --seed-file="$cluster/munge.seed"
await 30 "munged did not start" test -S "$cluster/munge.socket"
start slurmctld slurmctld -D
await 30 "slurmctld did not start" is_listening $port
is_up=true
start one slurmd -D -N one
start two slurmd -D -N two
await 60 "the nodes did not come up" nodes_are_idle

cd "$cluster"
merge=$("$repository/reports/slurm/submit.sh" night 3 7)
await 600 "the night did not end" queue_is_empty
cat night/log-merge.txt

nodes=$(squeue -h --states=all --name=spirv-assay -o %N | sort -u | xargs)
[[ $nodes == "one two" ]] || fail "the shards ran on '$nodes', and not on both nodes"
[[ $(scontrol show job "$merge") == *ExitCode=1:0* ]] || fail "the merge did not exit with 1"

"$SPIRV_ASSAY" fuzz --config "$SPIRV_ASSAY_CONFIG" --seed 7 --out whole >whole.log 2>&1 || (($? == 1))
for table in results.csv failures.csv; do
    cut -d, -f1,2 whole/$table >expected
    cut -d, -f1,2 night/report/$table | diff expected - ||
        fail "$table of the merged shards differs from that of one run"
done
echo "Three shards on two nodes gave the results of one run."
