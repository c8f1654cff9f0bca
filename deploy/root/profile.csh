# For the system's csh profile: settings.csh, but with SGE_ROOT only where the cluster is known to speak Grid Engine.
# Tools such as Canu take that variable to mean that it does. A job that was given it keeps it.
set gridiron_had_root = $?SGE_ROOT
set gridiron_dialect = ''
if (-r /run/gridiron/dialect) set gridiron_dialect = "`cat /run/gridiron/dialect`"
if ($?GRIDIRON_DIALECT) set gridiron_dialect = "`printenv GRIDIRON_DIALECT`"
source '@ROOT@/default/common/settings.csh'
if ("$gridiron_dialect" !~ [Ss][Gg][Ee] && ! $gridiron_had_root) then
  unsetenv SGE_ROOT
  unsetenv SGE_CELL
  unsetenv SGE_ARCH
endif
unset gridiron_had_root gridiron_dialect
