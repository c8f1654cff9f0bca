# shellcheck shell=bash
_gridiron_classic() {
  local program word words
  program=$(readlink -f "$(type -P "$1")") && [[ -x ${program%/*}/../util/complete ]] || return
  mapfile -t words < <("${program%/*}/../util/complete" "${1##*/}" "$3" "$2")
  COMPREPLY=()
  for word in "${words[@]}"; do
    if [[ $word == :files ]]; then compopt -o default; else COMPREPLY+=("${word%%$'\t'*}"); fi
  done
  [[ ${COMPREPLY[0]:-} != *= ]] || compopt -o nospace
}
