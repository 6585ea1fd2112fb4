#!/usr/bin/env bash
# Runs a study on a Slurm allocation. Its arguments are those of `d2tctl study run`:
#   sbatch --nodes 2 --gpus-per-node 4 study.sbatch main_table --results /shared/results
# Activate the environment that has d2tctl first. Submit from a folder that all nodes share.
#SBATCH --job-name=d2tctl
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --mem=0  # All of the memory of each node, which --exclusive does not include.
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@120
set -euo pipefail

export RAY_AUTH_MODE=token RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/
export RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S=0 # Or a stopped job would hold its nodes for 30 s.
export RAY_TMPDIR=/tmp/ray-$SLURM_JOB_ID-${SLURM_RESTART_COUNT:-0}
nodes=($(scontrol show hostnames "$SLURM_JOB_NODELIST"))
port=$((20000 + SLURM_JOB_ID % 10000))
address=${nodes[0]}:$port
finished=$RAY_TMPDIR.finished

until_finished() { # Prints a line once the study has succeeded, and none if this script exits first.
    until [ -e "$finished" ]; do
        kill -0 $$ 2>/dev/null || return
        sleep 1
    done
    echo
}

start_ray() { # NODE [OPTION]...
    # Unless that file is in its home, Ray asks the cloud metadata services what it runs on.
    # Little passes through its object store, which would take 30% of the memory.
    until_finished | srun --nodes=1 --ntasks=1 --nodelist="$1" --overlap --cpu-bind=none --quiet bash -c '
        mkdir -p -m 700 "$RAY_TMPDIR" && echo {} >"$RAY_TMPDIR/ray_bootstrap_config.yaml" || exit
        export PYTHONUSERBASE=$(python -m site --user-base) HOME=$RAY_TMPDIR
        ray start --block --num-cpus="$SLURM_CPUS_ON_NODE" --object-store-memory=100000000 "$@" >/dev/null &
        read -r && succeeded=yes
        kill $! && wait
        if [ "$succeeded" ]; then rm -rf "$RAY_TMPDIR"; fi' ray "${@:2}" &
}

wait_for_nodes() { # COUNT
    for _ in $(seq 60); do
        if (echo >"/dev/tcp/${nodes[0]}/$port") 2>/dev/null &&
            [ "$(ray status --address "$address" 2>/dev/null | grep -c ' node_')" -ge "$1" ]; then
            return
        fi
        sleep 2
    done
    echo "Ray did not start on $1 node(s). Its logs are in $RAY_TMPDIR on each." >&2
    exit 1
}

study=
stop() { # SIGNAL
    trap '' TERM USR1
    if [ -n "$study" ]; then
        kill -s "$1" "$study" 2>/dev/null || true
        wait "$study" || true
    fi
    # USR1 warns of the time limit. After TERM, Slurm itself requeues a job that it pre-empted.
    if [ "$1" = USR1 ]; then scontrol requeue "$SLURM_JOB_ID"; fi
    exit $((128 + $(kill -l "$1")))
}
trap 'stop TERM' TERM
trap 'stop USR1' USR1

start_ray "${nodes[0]}" --head --port="$port" --include-dashboard=false
wait_for_nodes 1
for node in "${nodes[@]:1}"; do start_ray "$node" --address="$address"; done
wait_for_nodes "${#nodes[@]}"

# In the background, since bash runs no trap while it waits for a command in the foreground.
d2tctl study run "$@" --address "$address" &
study=$!
wait "$study"

# Left to Slurm, Ray's steps would be cancelled, and the log of a good run would end in errors.
touch "$finished"
wait
rm -f "$finished"
