# shellcheck shell=sh
# For job submission verifiers in any POSIX shell: define jsv_on_start and
# jsv_on_verify, source this file, and call jsv_main.
#
# A job's text is only ever the value of a variable, never code. Names that
# begin with _jsv_ are this file's own.

_jsv_names_param='' _jsv_names_env='' _jsv_answered=true
_jsv_newline='
'
# Scripts find Grid Engine's programs with it.
# shellcheck disable=SC2034
ARCH=${ARCH:-$("${SGE_ROOT:-}/util/arch" 2>/dev/null || :)}

# Sends one line, whatever its words hold.
_jsv_send() {
  _jsv_out=$*
  while :; do
    case $_jsv_out in
      *"$_jsv_newline"*) _jsv_out="${_jsv_out%%"$_jsv_newline"*}\\n${_jsv_out#*"$_jsv_newline"}" ;;
      *) break ;;
    esac
  done
  _jsv_trace "<<< $_jsv_out"
  printf '%s\n' "$_jsv_out"
}

_jsv_trace() {
  case ${jsv_logging_enabled:-}:${logging_enabled:-} in true:* | *:true) printf '%s\n' "$*" >>"${logfile:-/tmp/jsv_$$.log}" ;; esac
}

# Changes and results that come after a job's result would be taken for the next job's.
_jsv_answer() { if [ "$_jsv_answered" = false ]; then _jsv_send "$1"; fi; }

_jsv_tell() { if "$@"; then echo true; else echo false; fi; }

# The two stores, param and env. Each function takes the store, then a name.
_jsv_named() { case $2 in '' | *[!A-Za-z0-9_]*) return 1 ;; esac; }
_jsv_has() { _jsv_named "$1" "$2" && eval "[ -n \"\${jsv_$1_$2+set}\" ]"; }
_jsv_load() { _jsv_value=''; if _jsv_named "$1" "$2"; then eval "_jsv_value=\${jsv_$1_$2-}"; fi; }
_jsv_drop() { if _jsv_named "$1" "$2"; then unset "jsv_$1_$2"; fi; }
_jsv_store() {
  _jsv_named "$1" "$2" || return 0
  _jsv_has "$1" "$2" || eval "_jsv_names_$1=\"\${_jsv_names_$1}$2 \""
  eval "jsv_$1_$2=\$3"
}

# Calls $2 for each name in store $1, whatever IFS is.
_jsv_each() {
  eval "_jsv_left=\$_jsv_names_$1"
  while [ -n "$_jsv_left" ]; do
    "$2" "$1" "${_jsv_left%% *}"
    _jsv_left=${_jsv_left#* }
  done
}

_jsv_show() { if _jsv_has "$1" "$2"; then _jsv_load "$1" "$2"; jsv_log_info "got $1: $2='$_jsv_value'"; fi; }

# Splits the list $1 around its item $2, into _jsv_before, _jsv_item and _jsv_after.
_jsv_find() {
  _jsv_load param "$1"
  _jsv_before='' _jsv_after=${_jsv_value:+$_jsv_value,}
  while [ -n "$_jsv_after" ]; do
    _jsv_item=${_jsv_after%%,*} _jsv_after=${_jsv_after#*,}
    if [ "${_jsv_item%%=*}" = "$2" ]; then return 0; fi
    _jsv_before=$_jsv_before$_jsv_item,
  done
  return 1
}

jsv_clear_params() { _jsv_each param _jsv_drop; _jsv_names_param=''; }
jsv_show_params() { _jsv_each param _jsv_show; }
jsv_is_param() { _jsv_tell _jsv_has param "$1"; }
jsv_get_param() { _jsv_load param "$1"; printf '%s\n' "$_jsv_value"; }
jsv_del_param() { _jsv_drop param "$1"; _jsv_answer "PARAM $1"; }
jsv_set_param() {
  if [ -z "${2-}" ]; then jsv_del_param "$1"; else _jsv_store param "$1" "$2"; _jsv_answer "PARAM $1 $2"; fi
}

jsv_sub_is_param() { _jsv_tell _jsv_find "$1" "$2"; }
jsv_sub_get_param() {
  _jsv_find "$1" "$2" || _jsv_item=''
  case $_jsv_item in *=*) printf '%s\n' "${_jsv_item#*=}" ;; *) echo ;; esac
}
jsv_sub_add_param() {
  _jsv_find "$1" "$2" || :
  _jsv_value="$_jsv_before$2${3:+=$3},$_jsv_after"
  jsv_set_param "$1" "${_jsv_value%,}"
}
jsv_sub_del_param() {
  _jsv_find "$1" "$2" || return 0
  _jsv_value=$_jsv_before$_jsv_after
  jsv_set_param "$1" "${_jsv_value%,}"
}

jsv_send_env() { _jsv_send 'SEND ENV'; }
jsv_clear_envs() { _jsv_each env _jsv_drop; _jsv_names_env=''; }
jsv_show_envs() { _jsv_each env _jsv_show; }
jsv_is_env() { _jsv_tell _jsv_has env "$1"; }
jsv_get_env() { _jsv_load env "$1"; printf '%s\n' "$_jsv_value"; }
jsv_add_env() { _jsv_store env "$1" "${2-}"; _jsv_answer "ENV ADD $1 ${2-}"; }
jsv_mod_env() { jsv_add_env "$@"; }
jsv_del_env() { _jsv_drop env "$1"; _jsv_answer "ENV DEL $1"; }

_jsv_result() { _jsv_answer "RESULT STATE $1"; _jsv_answered=true; }
jsv_accept() { _jsv_result "ACCEPT $*"; }
jsv_correct() { _jsv_result "CORRECT $*"; }
jsv_reject() { _jsv_result "REJECT $*"; }
jsv_reject_wait() { _jsv_result "REJECT_WAIT $*"; }

jsv_log_info() { _jsv_send "LOG INFO $*"; }
jsv_log_warning() { _jsv_send "LOG WARNING $*"; }
jsv_log_error() { _jsv_send "LOG ERROR $*"; }

# Scripts also call these, under the names of older and of newer Grid Engines.
jsv_send_command() { _jsv_send "$@"; }
_jsv_send_command() { _jsv_send "$@"; }
jsv_script_log() { _jsv_trace "$@"; }
_jsv_script_log() { _jsv_trace "$@"; }

# Stores "NAME VALUE".
_jsv_receive() { case $2 in *' '*) _jsv_store "$1" "${2%% *}" "${2#* }" ;; *) _jsv_store "$1" "$2" '' ;; esac; }

jsv_main() {
  while IFS='' read -r _jsv_line; do
    _jsv_trace ">>> $_jsv_line"
    case $_jsv_line in
      START)
        jsv_clear_params
        jsv_clear_envs
        if command -v jsv_on_start >/dev/null; then jsv_on_start </dev/null; fi
        _jsv_send STARTED
        ;;
      'PARAM '*) _jsv_receive param "${_jsv_line#PARAM }" ;;
      'ENV ADD '*) _jsv_receive env "${_jsv_line#ENV ADD }" ;;
      BEGIN)
        _jsv_answered=false
        jsv_on_verify </dev/null
        _jsv_answer 'ERROR jsv_on_verify gave no result'
        ;;
      SHOW) jsv_show_params; jsv_show_envs ;;
      '') ;;
      QUIT) break ;;
      *) _jsv_send "ERROR unknown command: $_jsv_line" ;;
    esac
  done
}
