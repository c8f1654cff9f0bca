# shellcheck shell=sh
# For /etc/profile.d: settings.sh, but with SGE_ROOT only where the cluster is known to speak Grid Engine.
# Tools such as Canu take that variable to mean that it does. A job that was given it keeps it.
gridiron_root=${SGE_ROOT:-}
# shellcheck disable=SC1091
. '@ROOT@/default/common/settings.sh'
case ${GRIDIRON_DIALECT:-$(cat /run/gridiron/dialect 2>/dev/null)} in
  [Ss][Gg][Ee]) ;;
  *) [ -n "$gridiron_root" ] || unset SGE_ROOT SGE_CELL SGE_ARCH ;;
esac
unset gridiron_root
