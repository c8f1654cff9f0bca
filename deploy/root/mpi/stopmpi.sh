#!/bin/sh
# stop_proc_args to go with startmpi.sh.
PATH=/usr/bin:/bin
rm -f "$TMPDIR/machines" "$TMPDIR/rsh" "$TMPDIR/hostname"
