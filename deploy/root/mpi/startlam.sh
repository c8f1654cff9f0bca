#!/bin/sh
# start_proc_args for LAM/MPI. Takes the arguments of startmpi.sh, and boots
# LAM's daemons on the job's hosts, where they stay until the job ends.
set -eu
"$SGE_ROOT/mpi/startmpi.sh" "$@"
ln -sf "$SGE_ROOT/mpi/rsh" "$TMPDIR/"

# Whether lamboot is found, and can read its owner's profile, depends on the job.
# So a failure puts the job in the error state, and leaves the queue alone.
LAMRSH=$TMPDIR/rsh lamboot "$TMPDIR/machines" || exit 100
