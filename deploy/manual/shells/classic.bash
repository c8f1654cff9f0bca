# shellcheck shell=bash
_gridiron_classic() {
  local program word words typed
  program=$(readlink -f "$(type -P "$1")") && [[ -x ${program%/*}/../util/complete ]] || return
  # Readline ends a word at = too, and replaces only what follows that.
  read -ra typed <<<"${COMP_LINE:0:COMP_POINT}."
  local beginning=${typed[-1]%.}
  mapfile -t words < <("${program%/*}/../util/complete" "${1##*/}" "${typed[-2]}" "$beginning")
  COMPREPLY=()
  for word in "${words[@]}"; do
    word=${word#"${beginning%"$2"}"}
    if [[ $word == :files ]]; then compopt -o default; else COMPREPLY+=("${word%%$'\t'*}"); fi
  done
  [[ ${COMPREPLY[0]:-} != *= ]] || compopt -o nospace
}
