# shellcheck shell=bash disable=SC2016,SC2034
# What the cases of MPI without sshd share. Load it after torque/lib.sh.
PATIENCE=90

# All hosts share a few cores, so ranks must neither pin themselves nor spin.
echo 'export OMPI_MCA_hwloc_base_binding_policy=none PRTE_MCA_hwloc_default_binding_policy=none OMPI_MCA_mpi_yield_when_idle=1' >>/opt/testbed/env

# use_open_mpi_4 and use_open_mpi_5 do what use_mpich does. Only the login profile says where the launcher is.
use_open_mpi_4() {
  need mpicc.openmpi libopenmpi-dev
  mpicc.openmpi -o prog "$CONFORMANCE/programs/ranks.c"
  mkdir /opt/openmpi
  ln -s "$(command -v mpiexec.openmpi)" /opt/openmpi/mpiexec
  echo 'export PATH=/opt/openmpi:$PATH' >>/opt/testbed/env
}

use_open_mpi_5() {
  local prefix=/srv/envs/openmpi5
  [[ -x $prefix/bin/mpiexec ]] || skip "needs a conda-forge environment at $prefix"
  gcc -I$prefix/include -o prog "$CONFORMANCE/programs/ranks.c" -L$prefix/lib -Wl,-rpath,$prefix/lib -Wl,--allow-shlib-undefined -lmpi
  echo "export PATH=$prefix/bin:\$PATH" >>/opt/testbed/env
}

# spans REQUEST SHAPE [LAUNCHER]: a classic script with that node request has a rank for each line of its node file.
spans() {
  local id result host
  script mpi.pbs <<JOB
:
#PBS -l walltime=10:00,$1
#PBS -j oe
cd \$PBS_O_WORKDIR
sort \$PBS_NODEFILE >granted
${3:-mpiexec} ./prog
JOB
  id=$(alice qsub mpi.pbs)
  result=$(output "$id")
  matches "$result" '^sum '
  equal "$(awk '$1 == "rank" { print $6 }' <<<"$result" | sort)" "$(cat granted)"
  equal "$(shape <granted)" "$2"
  equal "$(attr "$id" exit_status)" 0
  while read -r host; do equal "$(on "$host" pgrep -x 'sshd|prog' </dev/null || true)" ''; done <granted
}

spans_every_request() {
  spans nodes=2:ppn=2 '2 2'
  spans nodes=5 '1 1 1 1 1'
  spans nodes=1:ppn=4+1:ppn=1 '4 1'
  spans select=2:ncpus=4:mpiprocs=3 '3 3'
  spans nodes=2:ppn=3 '3 3' 'mpiexec -np 6 -machinefile $PBS_NODEFILE'
  spans nodes=3 '1 1 1' 'mpiexec -np 3 -machinefile $PBS_NODEFILE'
  spans nodes=1:ppn=1+1:ppn=3 '3 1' 'mpiexec -np 4 -machinefile $PBS_NODEFILE'
  spans nodes=2:ppn=3 '3 3' 'uniq $PBS_NODEFILE >hosts; PATH=${PATH#*stand-ins:} mpiexec -np 6 -machinefile hosts'
}
