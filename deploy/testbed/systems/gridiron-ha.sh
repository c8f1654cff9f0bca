# shellcheck shell=bash disable=SC2154
# Gridiron with three servers, on head, head2 and head3, grown from a running single one.

# shellcheck disable=SC1091
. "$(dirname "$driver")/gridiron.sh"
heads+=(head2 head3)

# It waits for no answer, since that may take another host that is still down.
start_host() { start_daemon "$1"; }

one_may_fail() { [[ $(on head gridiron servers) == *'goes on if any one'* ]]; }
knows_all_servers() { [[ $(on "$1" cat /var/lib/gridiron/server-address | wc -l) == "${#heads[@]}" ]]; }

setup() {
  local host
  setup_gridiron
  for host in "${heads[@]:1}"; do
    on head gridiron token --server | on "$host" gridiron join >/dev/null
    start_host "$host"
  done
  await 30 one_may_fail
  for host in "${nodes[@]}"; do await 30 knows_all_servers "$host"; done
}
