# shellcheck shell=bash disable=SC2016,SC2034
# What the cases of pinning share, in both dialects. Their clusters have two nodes.
# ./NAME/mpiexec is the launcher of each of these, and ./NAME/share is programs/share.c built for it.
launchers=(openmpi4 openmpi5 mpich mvapich intel)
PATIENCE=90

(($(nproc) >= 2)) || skip "needs two processors"
need mpicc.openmpi libopenmpi-dev
need mpicc.mpich libmpich-dev
all_cpus=$(awk '$1 == "Cpus_allowed_list:" { print $2 }' /proc/self/status)

# wrap NAME LAUNCHER [LINE]: makes ./NAME/mpiexec, which runs that line first.
wrap() {
  mkdir "$1"
  printf '#!/bin/sh\n%s\nexec %s "$@"\n' "${3:-}" "$2" | script "$1/mpiexec"
}

# from_conda NAME PREFIX [LINE]. Intel's package has no headers, but its library is compatible with MPICH's.
from_conda() {
  [[ -x $2/bin/mpiexec ]] || skip "needs a conda-forge environment at $2"
  wrap "$1" "$2/bin/mpiexec" "${3:-}"
  gcc -I"$2/include" -I"/usr/include/$(gcc -print-multiarch)/mpich" -o "$1/share" "$CONFORMANCE/programs/share.c" \
    -L"$2/lib" -Wl,-rpath,"$2/lib" -Wl,--allow-shlib-undefined -lmpi
}

polite='export OMPI_MCA_mpi_yield_when_idle=1' intel=${CLIENT_ENVS:-/srv/envs}/impi
wrap openmpi4 mpiexec.openmpi "$polite"
mpicc.openmpi -o openmpi4/share "$CONFORMANCE/programs/share.c"
wrap mpich mpiexec.mpich
mpicc.mpich -o mpich/share "$CONFORMANCE/programs/share.c"
from_conda openmpi5 /srv/envs/openmpi5 "$polite"
from_conda mvapich /srv/envs/mvapich
from_conda intel "$intel" "export I_MPI_ROOT=$intel I_MPI_FABRICS=shm"

# A rank that calls no MPI, and so costs next to nothing on any number of hosts.
script rank.sh <<'RANK'
#!/bin/sh
echo "rank cpus=$(awk '$1 == "Cpus_allowed_list:" { print $2 }' /proc/self/status) threads=${OMP_NUM_THREADS-unset}"
RANK

# No launcher may fall through to the system's ssh.
for host in node1 node2; do
  on "$host" sh -c 'rm -f /usr/bin/ssh; printf "#!/bin/sh\necho the system ssh was called >&2; exit 255\n" >/usr/bin/ssh; chmod 755 /usr/bin/ssh'
done

# ranks FILE: how many ranks have printed what, as in "2 cpus=0-1 threads=1".
ranks() { grep '^rank ' "$1" | sort | uniq -c | awk '{ print $1, $3, $4 }'; }

# has_ranks FILE WANT
has_ranks() { [[ $(ranks "$1") == "$2" ]] || fail "$(printf '%s should have the ranks %s:\n%s' "$1" "$2" "$(cat "$1")")"; }

# pinned_apart FILE: there are two ranks, on different processors.
pinned_apart() { [[ $(ranks "$1" | cut -d' ' -f1 | xargs) == '1 1' ]] || fail "$(printf 'the ranks of %s are not pinned apart:\n%s' "$1" "$(cat "$1")")"; }
