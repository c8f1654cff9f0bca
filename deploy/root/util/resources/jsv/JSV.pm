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

my %is_list = map { $_ => 1 } qw(ac hold_jid hold_jid_ad l_hard l_soft M masterq q_hard q_soft);
my (%params, %envs, $answered);
my ($on_start, $on_verify) = (sub { }, sub { });

# Sends one line, whatever its words hold.
sub say_line {
  (my $line = join ' ', grep { defined } @_) =~ s/\n/\\n/g;
  local ($|, $\) = (1, undef);
  print STDOUT "$line\n";
}

# A list's items, each as [NAME, VALUE].
sub items { map { [split /=/, $_, 2] } grep { length } split /,/, $params{ $_[0] } // '' }
sub set_items { my $list = shift; jsv_set_param($list, join ',', map { join '=', @$_ } @_) }

sub jsv_on_start { ($on_start) = @_ }
sub jsv_on_verify { ($on_verify) = @_ }

sub jsv_clear_params { %params = () }
sub jsv_show_params { jsv_log_info("got param: $_='$params{$_}'") for sort keys %params }
sub jsv_is_param { exists $params{ $_[0] } }
sub jsv_get_param_hash { map { $_ => scalar jsv_get_param($_) } keys %params }
sub jsv_del_param { delete $params{ $_[0] }; say_line('PARAM', $_[0]) }

# A list comes as a reference to a hash.
sub jsv_get_param {
  my ($name) = @_;
  return $params{$name} unless $is_list{$name} && exists $params{$name};
  return { map { $_->[0] => $_->[1] // '' } items($name) };
}

sub jsv_set_param {
  my ($name, $value) = @_;
  $value = join ',', map { length $value->{$_} ? "$_=$value->{$_}" : $_ } sort keys %$value if ref $value eq 'HASH';
  return jsv_del_param($name) unless length $value;
  $params{$name} = $value;
  say_line('PARAM', $name, $value);
}

sub jsv_sub_is_param { my ($list, $name) = @_; !!grep { $_->[0] eq $name } items($list) }
sub jsv_sub_get_param { my ($list, $name) = @_; (map { $_->[1] } grep { $_->[0] eq $name } items($list))[0] // '' }
sub jsv_sub_del_param { my ($list, $name) = @_; set_items($list, grep { $_->[0] ne $name } items($list)) }

sub jsv_sub_add_param {
  my ($list, $name, $value) = @_;
  set_items($list, (grep { $_->[0] ne $name } items($list)), [$name, length $value ? $value : ()]);
}

sub jsv_send_env { say_line('SEND ENV') }
sub jsv_clear_envs { %envs = () }
sub jsv_show_envs { jsv_log_info("got env: $_='$envs{$_}'") for sort keys %envs }
sub jsv_get_env_hash { %envs }
sub jsv_is_env { exists $envs{ $_[0] } }
sub jsv_get_env { $envs{ $_[0] } }
sub jsv_add_env { my ($name, $value) = @_; $envs{$name} = $value // ''; say_line('ENV ADD', $name, $value) }
sub jsv_mod_env { jsv_add_env(@_) }
sub jsv_del_env { delete $envs{ $_[0] }; say_line('ENV DEL', $_[0]) }

# Only a job's first result counts. A second would be taken for the next job's.
sub result { say_line('RESULT STATE', @_) unless $answered++ }
sub jsv_accept { result('ACCEPT', @_) }
sub jsv_correct { result('CORRECT', @_) }
sub jsv_reject { result('REJECT', @_) }
sub jsv_reject_wait { result('REJECT_WAIT', @_) }

sub jsv_log_info { say_line('LOG INFO', @_) }
sub jsv_log_warning { say_line('LOG WARNING', @_) }
sub jsv_log_error { say_line('LOG ERROR', @_) }

sub jsv_main {
  while (defined(my $line = <STDIN>)) {
    chomp $line;
    if ($line eq 'START') {
      jsv_clear_params();
      jsv_clear_envs();
      $on_start->();
      say_line('STARTED');
    } elsif ($line =~ /^PARAM (\S+) ?(.*)/s) {
      $params{$1} = $2;
    } elsif ($line =~ /^ENV ADD ([^ ]+) ?(.*)/s) {
      $envs{$1} = $2;
    } elsif ($line eq 'BEGIN') {
      $answered = 0;
      $on_verify->();
      say_line('ERROR the sub of jsv_on_verify gave no result') unless $answered;
    } elsif ($line eq 'QUIT') {
      last;
    } else {
      say_line('ERROR unknown command:', $line);
    }
  }
}

1;
