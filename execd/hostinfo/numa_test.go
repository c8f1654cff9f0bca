package hostinfo

import (
	"fmt"
	"testing"
	"testing/fstest"
)

func TestCachesAndNodesAreReadFromTheKernel(t *testing.T) {
	sys := fstest.MapFS{}
	for name, text := range map[string]string{
		"cpu/cpu0/cache/index0/level": "1\n", "cpu/cpu0/cache/index0/size": "48K\n", "cpu/cpu0/cache/index0/type": "Data\n",
		"cpu/cpu0/cache/index1/level": "1\n", "cpu/cpu0/cache/index1/size": "32K\n", "cpu/cpu0/cache/index1/type": "Instruction\n",
		"cpu/cpu0/node0": "", "cpu/cpu1/node0": "", "cpu/cpu2/node1": "",
		"node/node0/meminfo": "Node 0 MemTotal: 900 kB\nNode 0 MemFree: 100 kB\nNode 0 Inactive(file): 200 kB\n",
	} {
		sys[name] = &fstest.MapFile{Data: []byte(text)}
	}
	values := describeMemory(sys, Topology{{{0}, {1}}, {{2, 3}}})
	measureNodes(sys, values)
	if got := fmt.Sprint(values); got != "map[m_cache_l1:48K m_mem_free_n0:300K m_mem_total_n0:900K m_mem_used_n0:600K m_numa_nodes:2 m_topology_numa:[SCC][SCTT]]" {
		t.Error("the values are", got)
	}
}
