// Package hostinfo describes and measures a host: its processors, its GPUs and its load.
package hostinfo

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Core is the kernel's numbers of one physical core's threads.
type Core []uint32

// Topology is the cores of each socket. Sockets and cores are in the order of their first processors.
type Topology [][]Core

// OwnTopology describes the processors that the caller may use.
func OwnTopology() (Topology, error) {
	const maxProcessors = 8192 // the most that Linux can be built for
	usable := unix.NewCPUSet(maxProcessors)
	err := unix.SchedGetaffinityDynamic(0, usable)
	var processors []uint32
	for processor := range maxProcessors {
		if usable.IsSet(processor) {
			processors = append(processors, uint32(processor))
		}
	}
	return ReadTopology(os.DirFS("/sys/devices/system/cpu"), processors), err
}

// ReadTopology describes these processors. A processor that the kernel says nothing of is a core by itself.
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

// Cores lists the cores in the order of their numbers, which count on across the sockets.
func (t Topology) Cores() []Core { return slices.Concat(t...) }

// Processors lists the threads of the cores with these numbers, or nothing if the host lacks one of them.
func (t Topology) Processors(numbers []uint32) []uint32 {
	var processors []uint32
	cores := t.Cores()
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
func (t Topology) String() string {
	var text strings.Builder
	for _, socket := range t {
		text.WriteString("S")
		for _, core := range socket {
			text.WriteString("C")
			if len(core) > 1 {
				text.WriteString(strings.Repeat("T", len(core)))
			}
		}
	}
	return text.String()
}
