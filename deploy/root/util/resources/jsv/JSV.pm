# For job submission verifiers in Perl: pass a sub to jsv_on_start and to jsv_on_verify, and call jsv_main.
package JSV;

use strict;
use warnings;
use Exporter 'import';

our @EXPORT = qw(
  jsv_main jsv_on_start jsv_on_verify jsv_accept jsv_correct jsv_reject jsv_reject_wait
  jsv_get_param_hash jsv_clear_params jsv_show_params jsv_is_param jsv_get_param jsv_set_param jsv_del_param
  jsv_sub_is_param jsv_sub_get_param jsv_sub_add_param jsv_sub_del_param
  jsv_send_env jsv_get_env_hash jsv_clear_envs jsv_show_envs jsv_is_env jsv_get_env jsv_add_env jsv_mod_env jsv_del_env
  jsv_log_info jsv_log_warning jsv_log_error
);
our @EXPORT_OK = qw(jsv_send_command jsv_send_error jsv_script_log $jsv_logging_enabled);
our %EXPORT_TAGS = (ALL => [@EXPORT, @EXPORT_OK]);
our $jsv_logging_enabled = $ENV{jsv_logging_enabled};

my %is_list = map { $_ => 1 } qw(ac hold_jid hold_jid_ad l_hard l_soft M masterq q_hard q_soft);
# Grid Engine gives these as hashes too, though most hold one word. Here they serve as a hash and as text.
my %is_word_list = map { $_ => 1 } qw(e i m o S);
my (%params, %envs);
my ($on_start, $on_verify, $answered) = (sub { }, \&jsv_accept, 1);

{
  package JSV::WordList;
  use overload '""' => sub { $_[0][0] }, '%{}' => sub { $_[0][1] }, fallback => 1;
}

sub jsv_script_log {
  return if !$jsv_logging_enabled || $jsv_logging_enabled eq 'false';
  open my $log, '>>', "/tmp/jsv_$$.log" or return;
  print $log "@_\n";
}

# Sends one line, whatever its words hold.
sub jsv_send_command {
  (my $line = join ' ', grep { defined } @_) =~ s/\n/\\n/g;
  local ($|, $\) = (1, undef);
  jsv_script_log("<<< $line");
  print STDOUT "$line\n";
}

sub jsv_send_error { jsv_send_command('ERROR', @_) }

# Changes and results that come after a job's result would be taken for the next job's.
sub answer { jsv_send_command(@_) unless $answered }

# A list's items, each as [NAME, VALUE].
sub items { map { [split /=/, $_, 2] } grep { length } split /,/, $params{ $_[0] } // '' }
sub set_items { my $list = shift; jsv_set_param($list, join ',', map { join '=', @$_ } @_) }

sub jsv_on_start { $on_start = $_[0] // $on_start }
sub jsv_on_verify { $on_verify = $_[0] // $on_verify }

sub jsv_clear_params { %params = () }
sub jsv_show_params { jsv_log_info("got param: $_='$params{$_}'") for sort keys %params }
sub jsv_is_param { exists $params{ $_[0] } }
sub jsv_get_param_hash { map { $_ => scalar jsv_get_param($_) } keys %params }
sub jsv_del_param { delete $params{ $_[0] }; answer('PARAM', $_[0]) }

# A list comes as a reference to a hash.
sub jsv_get_param {
  my ($name) = @_;
  return $params{$name} unless exists $params{$name} && ($is_list{$name} || $is_word_list{$name});
  my %items = map { $_->[0] => $_->[1] } items($name);
  return $is_list{$name} ? \%items : bless [$params{$name}, \%items], 'JSV::WordList';
}

sub jsv_set_param {
  my ($name, $value) = @_;
  $value = join ',', map { length $value->{$_} ? "$_=$value->{$_}" : $_ } sort keys %$value if ref $value;
  return jsv_del_param($name) unless length $value;
  $params{$name} = $value;
  answer('PARAM', $name, $value);
}

sub jsv_sub_is_param { my ($list, $name) = @_; !!grep { $_->[0] eq $name } items($list) }
sub jsv_sub_get_param { my ($list, $name) = @_; +{ map { $_->[0] => $_->[1] } items($list) }->{$name} }
sub jsv_sub_del_param { my ($list, $name) = @_; set_items($list, grep { $_->[0] ne $name } items($list)) }

sub jsv_sub_add_param {
  my ($list, $name, $value) = @_;
  set_items($list, (grep { $_->[0] ne $name } items($list)), [$name, length $value ? $value : ()]);
}

sub jsv_send_env { jsv_send_command('SEND ENV') }
sub jsv_clear_envs { %envs = () }
sub jsv_show_envs { jsv_log_info("got env: $_='$envs{$_}'") for sort keys %envs }
sub jsv_get_env_hash { %envs }
sub jsv_is_env { exists $envs{ $_[0] } }
sub jsv_get_env { $envs{ $_[0] } }
sub jsv_add_env { my ($name, $value) = @_; $envs{$name} = $value // ''; answer('ENV ADD', $name, $value) }
sub jsv_mod_env { jsv_add_env(@_) }
sub jsv_del_env { delete $envs{ $_[0] }; answer('ENV DEL', $_[0]) }

sub result { answer('RESULT STATE', @_); $answered = 1 }
sub jsv_accept { result('ACCEPT', @_) }
sub jsv_correct { result('CORRECT', @_) }
sub jsv_reject { result('REJECT', @_) }
sub jsv_reject_wait { result('REJECT_WAIT', @_) }

sub jsv_log_info { jsv_send_command('LOG INFO', @_) }
sub jsv_log_warning { jsv_send_command('LOG WARNING', @_) }
sub jsv_log_error { jsv_send_command('LOG ERROR', @_) }

sub jsv_main {
  while (defined(my $line = <STDIN>)) {
    chomp $line;
    jsv_script_log(">>> $line");
    if ($line eq 'START') {
      jsv_clear_params();
      jsv_clear_envs();
      $on_start->();
      jsv_send_command('STARTED');
    } elsif ($line =~ /^PARAM (\S+) ?(.*)/s) {
      $params{$1} = $2;
    } elsif ($line =~ /^ENV ADD ([^ ]+) ?(.*)/s) {
      $envs{$1} = $2;
    } elsif ($line eq 'BEGIN') {
      $answered = 0;
      $on_verify->();
      answer('ERROR the sub of jsv_on_verify gave no result');
    } elsif ($line eq 'SHOW') {
      jsv_show_params();
      jsv_show_envs();
    } elsif ($line eq 'QUIT') {
      last;
    } elsif (length $line) {
      jsv_send_error('unknown command:', $line);
    }
  }
}

1;
