package hostinfo

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"gridiron/execd/spawn"
)

// Core is the kernel's numbers of one physical core's threads.
type Core []uint32

// Topology is the cores of each socket. Both are in the order of their first processors.
type Topology [][]Core

// Own describes the processors that the caller may use.
func OwnTopology() (Topology, error) {
	processors, err := spawn.Processors()
	return ReadTopology(os.DirFS("/sys/devices/system/cpu"), processors), err
}

// Read describes these processors. One that the kernel says nothing of is a core by itself.
func ReadTopology(sys fs.FS, processors []uint32) Topology {
	var host Topology
	sockets, cores := map[string]int{}, map[string]int{}
	for _, processor := range processors {
		socketName, _ := fs.ReadFile(sys, fmt.Sprintf("cpu%d/topology/physical_package_id", processor))
		siblings, _ := fs.ReadFile(sys, fmt.Sprintf("cpu%d/topology/thread_siblings_list", processor))
		socket, known := sockets[string(socketName)]
		if !known {
			socket, host = len(host), append(host, nil)
			sockets[string(socketName)] = socket
		}
		coreName := string(socketName) + string(siblings)
		if core, known := cores[coreName]; known && len(siblings) > 0 {
			host[socket][core] = append(host[socket][core], processor)
		} else {
			cores[coreName], host[socket] = len(host[socket]), append(host[socket], Core{processor})
		}
	}
	return host
}

// Cores lists them by their numbers, which go on across the sockets.
func (h Topology) Cores() []Core { return slices.Concat(h...) }

// Processors lists the threads of the cores with these numbers, or nothing if the host lacks one of them.
func (h Topology) Processors(numbers []uint32) []uint32 {
	var processors []uint32
	cores := h.Cores()
	for _, number := range numbers {
		if int(number) >= len(cores) {
			return nil
		}
		processors = append(processors, cores[number]...)
	}
	slices.Sort(processors)
	return processors
}

// String has an S for each socket, a C for each core, and a T for each thread of a core that has several.
func (h Topology) String() string {
	var text strings.Builder
	for _, socket := range h {
		text.WriteString("S")
		for _, core := range socket {
			if text.WriteString("C"); len(core) > 1 {
				text.WriteString(strings.Repeat("T", len(core)))
			}
		}
	}
	return text.String()
}
