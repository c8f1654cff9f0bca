# shellcheck shell=bash disable=SC1091,SC2034,SC2154
# first_failure_is_named LAUNCHER...: whichever way a rank of ./fails goes wrong, `why` names it and its host, and no other rank.
# HANGS matches the ways after which the launcher may leave the other hosts' ranks running, so that the job has to be deleted.
. "$CONFORMANCE/better/lib.sh"
. "$CONFORMANCE/sge/mpi/mpi.sh"
PATIENCE=30

# await_end ID WAY REGEX: a job that may hang is deleted once `why` says something that matches.
await_end() {
  if [[ ${HANGS:-} && $2 =~ $HANGS ]]; then
    eventually prints "$3" alice gridiron why "$1"
    alice qdel "$1" || true
  fi
  finished "$1"
}

first_failure_is_named() {
  local way id answer
  for way in 'exit:exited with status 3' 'abort:called MPI_Abort' 'kill:died of SIGKILL' 'stop:exited without calling MPI_Finalize'; do
    printf '#!/bin/sh\n%s ./fails %s >/dev/null 2>&1\n' "$*" "${way%%:*}" | script job.sh
    id=$(submit "${polite[@]}" -pe mpi 4 job.sh)
    await_end "$id" "${way%%:*}" '^  Clean-up '
    answer=$(alice gridiron why "$id")
    echo "$answer"
    matches "$(head -n 1 <<<"$answer")" "rank 3 \(fails\) on $(cat "${way%%:*}.host") ${way#*:}"
    matches "$answer" '^  Clean-up '
    lacks "$answer" 'rank [0-2]\b'
  done

  # The program is only on the first host.
  # shellcheck disable=SC2016
  printf '#!/bin/sh\ncp fails "$TMPDIR"\ncp "$PE_HOSTFILE" hosts\n%s "$TMPDIR/fails" exit\n' "$*" | script job.sh
  id=$(submit "${polite[@]}" -pe mpi 4 job.sh)
  await_end "$id" start 'fails.* could not start'
  answer=$(alice gridiron why "$id")
  echo "$answer"
  matches "$(head -n 1 <<<"$answer")" "fails\)? on $(awk 'NR == 2 { print $1 }' hosts) could not start"
  lacks "$answer" 'rank [01]\b'
}
