#!/bin/sh
# start_proc_args for launchers that want a machine file:
#
#   startmpi.sh [-catch_rsh] [-catch_hostname] [-unique] $pe_hostfile
#
# Writes $TMPDIR/machines, with a short host name for each slot or, with -unique, for each host.
# The -catch options put an rsh that stays inside the job, and a hostname that
# prints the short name, at the head of the job's PATH.
set -eu
# A failure here closes the queue, so neither the job's PATH nor its full disk may cause one.
PATH=/usr/bin:/bin
echo "$*" || :

unique=0
while :; do
  case ${1:-} in
    -catch_rsh | -catch_hostname) ln -sf "$SGE_ROOT/mpi/${1#-catch_}" "$TMPDIR/" ;;
    -unique) unique=1 ;;
    *) break ;;
  esac
  shift
done
if [ $# != 1 ] || [ ! -r "$1" ]; then
  echo "${0##*/}: expected options and then a readable \$pe_hostfile, but got: $*" >&2
  exit 1
fi

awk -v unique="$unique" '{
  sub(/\..*/, "", $1)
  for (n = unique ? !seen[$1]++ : $2; n > 0; n--) print $1
}' "$1" >"$TMPDIR/machines"
cat "$TMPDIR/machines" || :
