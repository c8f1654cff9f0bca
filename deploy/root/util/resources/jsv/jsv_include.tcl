# For job submission verifiers in Tcl 8.5 or later: source this file, define jsv_on_start and jsv_on_verify, and call jsv_main.
#
# As in Grid Engine, the procedures that ask "is" give 1 or 0. A job's text is only ever a value, never code.

# A script sets these to have the protocol copied to a file.
if {![info exists ::logging_enabled]} { set ::logging_enabled false }
if {![info exists ::logfile]} { set ::logfile /tmp/jsv_[pid].log }

namespace eval ::_jsv {
  # The two stores, param and env, each hold a dictionary.
  variable store
  array set store {param {} env {}}
  variable answered true

  proc trace_line {line} {
    foreach setting {::logging_enabled ::jsv_logging_enabled ::env(jsv_logging_enabled)} {
      if {[info exists $setting] && [set $setting] eq "true"} {
        set file [open $::logfile a]
        puts $file $line
        close $file
        return
      }
    }
  }

  # Sends one line, whatever its words hold.
  proc send {args} {
    set line [string map {\n \\n} [join $args]]
    trace_line "<<< $line"
    puts stdout $line
    flush stdout
  }

  # Changes and results that come after a job's result would be taken for the next job's.
  proc answer {args} {
    variable answered
    if {!$answered} { send {*}$args }
  }

  proc result {args} {
    answer RESULT STATE {*}$args
    variable answered true
  }

  proc has {which name} { dict exists $::_jsv::store($which) $name }
  proc get {which name} { if {[has $which $name]} { dict get $::_jsv::store($which) $name } }
  proc put {which name value} { dict set ::_jsv::store($which) $name $value }
  proc drop {which name} { dict unset ::_jsv::store($which) $name }
  proc show {which} { dict for {name value} $::_jsv::store($which) { jsv_log_info "got $which: $name='$value'" } }

  # A list parameter as a dictionary, from each name to its whole item.
  proc items {list} {
    set items {}
    foreach item [split [get param $list] ,] { dict set items [lindex [split $item =] 0] $item }
    return $items
  }

  proc set_items {list items} { jsv_set_param $list [join [dict values $items] ,] }

  proc call {name} { if {[info commands ::$name] ne ""} { uplevel #0 $name } }

  proc receive {line} {
    variable answered
    switch -regexp -matchvar found -- $line {
      {^START$} {
        jsv_clear_params
        jsv_clear_envs
        call jsv_on_start
        send STARTED
      }
      {^PARAM ([^ ]+) ?(.*)$} { put param [lindex $found 1] [lindex $found 2] }
      {^ENV ADD ([^ ]+) ?(.*)$} { put env [lindex $found 1] [lindex $found 2] }
      {^BEGIN$} {
        set answered false
        call jsv_on_verify
        answer ERROR jsv_on_verify gave no result
      }
      {^SHOW$} { jsv_show_params; jsv_show_envs }
      {^$} {}
      default { send ERROR unknown command: $line }
    }
  }
}

proc jsv_clear_params {} { set ::_jsv::store(param) {} }
proc jsv_show_params {} { _jsv::show param }
proc jsv_is_param {name} { _jsv::has param $name }
proc jsv_get_param {name} { _jsv::get param $name }
proc jsv_del_param {name} { _jsv::drop param $name; _jsv::answer PARAM $name }
proc jsv_set_param {name value} {
  if {$value eq ""} { return [jsv_del_param $name] }
  _jsv::put param $name $value
  _jsv::answer PARAM $name $value
}

proc jsv_sub_is_param {list name} { dict exists [_jsv::items $list] $name }
proc jsv_sub_get_param {list name} {
  if {[jsv_sub_is_param $list $name]} { string range [dict get [_jsv::items $list] $name] [string length $name=] end }
}
proc jsv_sub_add_param {list name {value ""}} {
  set item $name
  if {$value ne ""} { append item =$value }
  _jsv::set_items $list [dict replace [_jsv::items $list] $name $item]
}
proc jsv_sub_del_param {list name} { _jsv::set_items $list [dict remove [_jsv::items $list] $name] }

proc jsv_send_env {args} { _jsv::send SEND ENV }
proc jsv_clear_envs {} { set ::_jsv::store(env) {} }
proc jsv_show_envs {} { _jsv::show env }
proc jsv_is_env {name} { _jsv::has env $name }
proc jsv_get_env {name} { _jsv::get env $name }
proc jsv_add_env {name {value ""}} { _jsv::put env $name $value; _jsv::answer ENV ADD $name $value }
proc jsv_mod_env {name {value ""}} { jsv_add_env $name $value }
proc jsv_del_env {name} { _jsv::drop env $name; _jsv::answer ENV DEL $name }

proc jsv_accept {args} { _jsv::result ACCEPT {*}$args }
proc jsv_correct {args} { _jsv::result CORRECT {*}$args }
proc jsv_reject {args} { _jsv::result REJECT {*}$args }
proc jsv_reject_wait {args} { _jsv::result REJECT_WAIT {*}$args }

proc jsv_log_info {args} { _jsv::send LOG INFO {*}$args }
proc jsv_log_warning {args} { _jsv::send LOG WARNING {*}$args }
proc jsv_log_error {args} { _jsv::send LOG ERROR {*}$args }

# Scripts also call these, under the names of older and of newer Grid Engines.
foreach _jsv::prefix {jsv _jsv} {
  interp alias {} ${_jsv::prefix}_send_command {} _jsv::send
  interp alias {} ${_jsv::prefix}_script_log {} _jsv::trace_line
}

proc jsv_main {} {
  while {[gets stdin line] >= 0} {
    _jsv::trace_line ">>> $line"
    if {$line eq "QUIT"} break
    _jsv::receive $line
  }
}
