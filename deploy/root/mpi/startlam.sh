#!/bin/sh
# start_proc_args for LAM/MPI. Takes the arguments of startmpi.sh, and boots
# LAM's daemons on the job's hosts, where they stay until the job ends.
set -eu
"$SGE_ROOT/mpi/startmpi.sh" "$@"

# LAM 7.1.4 hands writev a pointer that it never set. What lazy binding leaves
# on the stack of some processors makes that a "Bad address" in MPI_Init.
# Ranks inherit this from the daemons.
export LD_BIND_NOW=1

# Whether lamboot is found, and can read its owner's profile, depends on the job.
# So a failure puts the job in the error state, and leaves the queue alone.
LAMRSH=$SGE_ROOT/mpi/lamrsh lamboot "$TMPDIR/machines" || exit 100
