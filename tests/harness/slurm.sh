#!/bin/bash
# Starts a private one-node Slurm on loopback, and submits the kernel in ./mine to it.
# Exits with 77 if it cannot start one.
set -euo pipefail
PATH=$PATH:/usr/sbin
[ "$(id -u)" = 0 ] && type -P slurmctld slurmd munged sbatch >/dev/null || exit 77

state=$PWD/slurm
mkdir -p "$state"/{spool,saved}
chmod 755 "$PWD"
head -c 1024 /dev/urandom >"$state/key"
chmod 600 "$state/key"
port=$((20000 + $$ % 10000))
export SLURM_CONF=$state/slurm.conf
cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmctldPort=$port
SlurmdPort=$((port + 1))
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=$state/munge
StateSaveLocation=$state/saved
SlurmdSpoolDir=$state/spool
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
ReturnToService=2
NodeName=$(hostname -s) NodeAddr=127.0.0.1 CPUs=8
PartitionName=a Nodes=ALL Default=YES State=UP
PartitionName=b Nodes=ALL State=UP
CONF

# shellcheck disable=SC2046
trap 'kill $(jobs -p) 2>/dev/null; wait' EXIT
until_true() {
    for _ in $(seq 600); do
        "$@" && return
        sleep 0.2
    done
    echo "gave up waiting for: $*"
    tail "$state"/*.log
    exit 1
}
munged -F -f --socket "$state/munge" --key-file "$state/key" --pid-file "$state/munge.pid" \
    --seed-file "$state/munge.seed" >"$state/munge.log" 2>&1 &
until_true test -S "$state/munge"
slurmctld -D >"$state/slurmctld.log" 2>&1 &
slurmd -D >"$state/slurmd.log" 2>&1 &
node_is_idle() { [ "$(sinfo -h -p a -o %t 2>/dev/null)" = idle ]; }
until_true node_is_idle

# The folder's name must stay text in the scripts.
kernel="it's \$(touch injected) 100%"
mv mine "$kernel"
submit() { "$DIFFKERN_PROGRAM" submit "$kernel" --frontend llvm@19 --on emu --ptxas none --shards 2 "$@"; }

submit --partition a,b --dir "$kernel/jobs" --junit out.xml --wait
test -s out-a.xml -a -s out-b.xml -a ! -e injected
"$DIFFKERN_PROGRAM" compare 1 2

# The tasks wait in the reference until one has been killed.
cat >>"$kernel/ref.c" <<REF
#include <unistd.h>
__attribute__((constructor)) static void hold(void) { while (access("$PWD/go", F_OK)) usleep(10000); }
REF
submit --db killed.db --json --dir second 2>submitted
array=$(sed -n 's/.* as job \([0-9]*\);.*/\1/p' submitted)
both_began() { [ "$(cat second/*/shard-?.log 2>/dev/null | grep -c 'cells done')" -ge 2 ]; }
until_true both_began
scancel --signal=KILL --full "${array}_2"
second_is_gone() { [ -z "$(squeue -h -j "${array}_2" 2>/dev/null)" ]; }
until_true second_is_gone
touch go
queue_is_empty() { [ -z "$(squeue -h)" ]; }
until_true queue_is_empty
cat second/*/merge.log
[ "$(grep -c '"verdict": "pass"' second/*/merge.log)" = 2 ]
[ "$(grep -c '"verdict": "not-run"' second/*/merge.log)" = 2 ]
