# For runtime/proc.go. A program that does one thing at a time is linked with -X runtime.serial=yes. All others are unaffected.
$a var serial string

# It has one processor from its start. So it sets up no others, and does not read the mount table in search of a CPU quota.
s/^\t(defaultGOMAXPROCSInit\(\))$/\tif serial == "" { \1 }/
s/gogetenv\("GOMAXPROCS"\)/wantedProcs()/
$a func wantedProcs() string { if serial != "" { return "1" }; return gogetenv("GOMAXPROCS") }

# Its monitor thread looks every 10 ms, as in a program that has long been busy, until it finds a system call that blocks.
# Otherwise it would look every 20 microseconds after each pause.
s/^\tdelay := uint32\(0\)$/&; if serial != "" { idle, delay = 51, 10*1000 }/
s/^(\t+if syscallWake) \{$/\1 \&\& serial == "" {/

# The collector's goroutines start on the first thread. While main is locked to that, they would need a thread of their own.
s/^\t(gcenable\(\))$/\tif serial == "" { \1 } else { widenStacks(); unlockOSThread(); \1; lockOSThread() }/

# Its stacks start larger and never shrink, since moving one reads the tables of every function on it. Main's grows while it is shallow.
$a //go:noinline
$a func widenStacks() { var frame [8 << 10]byte; KeepAlive(&frame); startingStackSize, debug.adaptivestackstart, debug.gcshrinkstackoff = 8<<10, 0, 1 }
