#!/bin/sh
#$ -N demo -cwd -j y -V
#$ -pe mpi 6
cat "$PE_HOSTFILE"
if [ -x hello ]; then
  export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 # in case root is trying this out
  mpirun ./hello
else
  while read -r host _; do
    qrsh -inherit -nostdin "$host" "echo hello from \$HOSTNAME, with \$NSLOTS slots"
  done <"$PE_HOSTFILE"
fi
