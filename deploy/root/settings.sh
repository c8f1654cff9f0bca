# shellcheck shell=sh
# Source this file to use Gridiron's commands. It finds its own tree where the
# shell says which file is being sourced (bash, zsh), and else uses the tree as installed.
SGE_ROOT='@ROOT@'
# shellcheck disable=SC3028,SC2128
gridiron_settings=${BASH_SOURCE:-${ZSH_VERSION:+$0}}
[ -z "$gridiron_settings" ] || SGE_ROOT=$(CDPATH='' cd -P "$(dirname "$gridiron_settings")/../.." >/dev/null && pwd)
unset gridiron_settings
SGE_CELL=default
SGE_CLUSTER_NAME=${SGE_CLUSTER_NAME:-gridiron}
SGE_ARCH=$("$SGE_ROOT/util/arch")
PATH=${SGE_ROOT%/lib/gridiron}/bin:$PATH
export SGE_ROOT SGE_CELL SGE_CLUSTER_NAME SGE_ARCH PATH
if [ -e "$SGE_ROOT/lib/$SGE_ARCH/libdrmaa.so" ]; then export DRMAA_LIBRARY_PATH="$SGE_ROOT/lib/$SGE_ARCH/libdrmaa.so"; fi
