#!/bin/sh
#$ -N demo -cwd -j y -V
#$ -pe mpi 6
cat "$PE_HOSTFILE"
if [ -x hello ]; then
  # These nodes are one machine, so ranks must not pin themselves; and root may be trying this out.
  export OMPI_MCA_hwloc_base_binding_policy=none OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  mpirun ./hello
else
  while read -r host _; do
    qrsh -inherit -nostdin "$host" "echo hello from \$HOSTNAME, with \$NSLOTS slots"
  done <"$PE_HOSTFILE"
fi
