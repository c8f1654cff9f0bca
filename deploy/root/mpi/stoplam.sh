#!/bin/sh
# stop_proc_args to go with startlam.sh. After a qdel, or a lamhalt in the
# script, there is nothing left to halt, and that is no fault.
lamhalt >/dev/null 2>&1
exec "$SGE_ROOT/mpi/stopmpi.sh"
