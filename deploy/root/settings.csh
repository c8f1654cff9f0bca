# Source this file to use Gridiron's commands. csh does not say which file is being
# sourced, so set SGE_ROOT first if the tree is no longer where it was installed.
if (! $?SGE_ROOT) setenv SGE_ROOT '@ROOT@'
if (! -x "$SGE_ROOT/libexec/gridiron-commands") setenv SGE_ROOT '@ROOT@'
setenv SGE_CELL default
if (! $?SGE_CLUSTER_NAME) setenv SGE_CLUSTER_NAME gridiron
setenv SGE_ARCH `"$SGE_ROOT/util/arch"`
if (-e "$SGE_ROOT/lib/$SGE_ARCH/libdrmaa.so") setenv DRMAA_LIBRARY_PATH "$SGE_ROOT/lib/$SGE_ARCH/libdrmaa.so"
set path = ("$SGE_ROOT:h:h/bin" $path:q)
