# For runtime/proc.go. While a program works, its monitor thread looks every 20 microseconds for system calls that block.
# A daemon that wakes for each job pays a tenth of its time for that, so the thread waits half a millisecond.
s/^\t\tusleep\(delay\)$/\t\tusleep(max(delay, 500))/

# The rest is for a program that does one thing at a time, and is linked with -X runtime.serial=yes.
$a var serial string

# It has one processor from its start. So it sets up no others, and does not read the mount table in search of a CPU quota.
s/^\t(defaultGOMAXPROCSInit\(\))$/\tif serial == "" { \1 }/
s/gogetenv\("GOMAXPROCS"\)/wantedProcs()/
$a func wantedProcs() string { if serial != "" { return "1" }; return gogetenv("GOMAXPROCS") }

# Its monitor thread looks every 10 ms, as in a program that has long been busy, until it finds a system call that blocks.
s/^\tdelay := uint32\(0\)$/&; if serial != "" { idle, delay = 51, 10*1000 }/
s/^(\t+if syscallWake) \{$/\1 \&\& serial == "" {/

# The collector's goroutines start on the first thread. While main is locked to that, they would need a thread of their own.
s/^\t(gcenable\(\))$/\tif serial == "" { \1 } else { widenStacks(); unlockOSThread(); \1; lockOSThread() }/

# Its stacks start larger and never shrink, since moving one reads the tables of every function on it. Main's grows while it is shallow.
$a //go:noinline
$a func widenStacks() { var frame [8 << 10]byte; KeepAlive(&frame); startingStackSize, debug.adaptivestackstart, debug.gcshrinkstackoff = 8<<10, 0, 1 }
