package hostinfo_test

import (
	"fmt"
	"testing"
	"testing/fstest"

	"gridiron/execd/hostinfo"
)

func TestCoresAreNumberedAcrossSocketsAmongTheUsableProcessors(t *testing.T) {
	// As many servers have it: the sockets take turns, and the second threads come last.
	sys := fstest.MapFS{}
	for processor := range 8 {
		sys[fmt.Sprintf("cpu%d/topology/physical_package_id", processor)] = &fstest.MapFile{Data: fmt.Appendln(nil, processor%2)}
		sys[fmt.Sprintf("cpu%d/topology/thread_siblings_list", processor)] = &fstest.MapFile{Data: fmt.Appendf(nil, "%d,%d\n", processor%4, processor%4+4)}
	}
	for _, c := range []struct {
		usable, cores []uint32
		want          string
	}{
		{[]uint32{0, 1, 2, 3, 4, 5, 6, 7}, []uint32{1, 2}, "SCTTCTTSCTTCTT [1 2 5 6]"},
		{[]uint32{1, 3, 7}, []uint32{1}, "SCCTT [3 7]"},
		{[]uint32{1, 3, 7}, []uint32{1, 2}, "SCCTT []"},
		{[]uint32{8, 9}, []uint32{1}, "SCC [9]"},
	} {
		host := hostinfo.ReadTopology(sys, c.usable)
		if got := fmt.Sprint(host, host.Processors(c.cores)); got != c.want {
			t.Errorf("cores %v of processors %v: got %s, want %s", c.cores, c.usable, got, c.want)
		}
	}
}
