package hostinfo

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
)

// describeMemory gives Univa's load values for a host's caches and NUMA nodes, from /sys/devices/system. What the kernel does not say is left out.
func describeMemory(sys fs.FS, host Topology) map[string]string {
	values := map[string]string{}
	caches, _ := fs.Glob(sys, "cpu/cpu0/cache/index*")
	for _, cache := range caches {
		if level, size := readLine(sys, cache+"/level"), readLine(sys, cache+"/size"); size != "" && readLine(sys, cache+"/type") != "Instruction" {
			values["m_cache_l"+level] = size
		}
	}
	var topology strings.Builder
	var nodes []string
	for _, socket := range host {
		for i, core := range socket {
			links, _ := fs.Glob(sys, fmt.Sprintf("cpu/cpu%d/node*", core[0]))
			if node := path.Base(strings.Join(links, "")); len(nodes) == 0 || node != nodes[len(nodes)-1] {
				nodes = append(nodes, node)
				topology.WriteString("][")
			}
			topology.WriteString(Topology{{core}}.String()[min(i, 1):])
		}
	}
	slices.Sort(nodes)
	values["m_numa_nodes"], values["m_topology_numa"] = strconv.Itoa(len(slices.Compact(nodes))), strings.TrimPrefix(topology.String(), "]")+"]"
	return values
}

// measureNodes adds the memory of the first four NUMA nodes, for which Univa has resources.
func measureNodes(sys fs.FS, values map[string]string) {
	for node := range 4 {
		text, err := fs.ReadFile(sys, fmt.Sprintf("node/node%d/meminfo", node))
		if err != nil {
			return
		}
		kib := map[string]uint64{}
		for line := range strings.Lines(string(text)) {
			if words := strings.Fields(line); len(words) > 3 { // Node 0 MemTotal: 123 kB
				kib[words[2]], _ = strconv.ParseUint(words[3], 10, 64)
			}
		}
		// Cached files make way for a job, so they count as free.
		setMemory(values, "m_mem_%s_n"+strconv.Itoa(node), kib["MemTotal:"], kib["MemFree:"]+kib["Active(file):"]+kib["Inactive(file):"])
	}
}

func readLine(sys fs.FS, name string) string {
	text, _ := fs.ReadFile(sys, name)
	return strings.TrimSpace(string(text))
}
