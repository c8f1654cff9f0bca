package spawn

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// MemoryPolicy says which NUMA nodes a process's memory comes from. By default that is the nearest that has room.
type MemoryPolicy uintptr

// The values are the kernel's MPOL_BIND and MPOL_INTERLEAVE.
const (
	OnlyLocal   MemoryPolicy = 2
	Interleaved MemoryPolicy = 3
)

// nodesFor gives the nodes of a process's policy as a mask. It gives nil if there is nothing to choose, as on a kernel without NUMA.
func nodesFor(p Process) unix.CPUSetDynamic {
	var patterns []string
	switch p.Memory {
	case Interleaved:
		patterns = []string{"/sys/devices/system/node/node[0-9]*"}
	case OnlyLocal:
		for _, processor := range p.Processors {
			patterns = append(patterns, fmt.Sprintf("/sys/devices/system/cpu/cpu%d/node[0-9]*", processor))
		}
	}
	var nodes []int
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(pattern) // the patterns are well formed
		for _, path := range paths {
			node, _ := strconv.Atoi(strings.TrimPrefix(filepath.Base(path), "node"))
			nodes = append(nodes, node)
		}
	}
	if nodes == nil {
		return nil
	}
	mask := unix.NewCPUSet(slices.Max(nodes) + 2) // the kernel drops a mask's last bit
	for _, node := range nodes {
		mask.Set(node)
	}
	return mask
}
