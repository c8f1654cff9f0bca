#!/bin/sh
# stop_proc_args to go with startmpi.sh.
rm -f "$TMPDIR/machines" "$TMPDIR/rsh" "$TMPDIR/hostname"
