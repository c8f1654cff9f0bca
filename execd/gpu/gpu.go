// Package gpu finds a host's GPUs, notices when one is lost, says how a run gets to see only its own, and measures their use.
//
// A driver surveys one vendor's GPUs. The Inventory keeps their numbers from one survey to the next, and the Monitor surveys by the clock.
package gpu

import (
	"context"
	"io/fs"
	"strconv"
	"strings"

	"gridiron/execd/contain"
)

// Vendor is who made a host's GPUs. A host hands out those of one vendor only, since the runtimes read each other's variables.
type Vendor string

// NVIDIA's GPUs are preferred: the AMD GPU beside them is usually a part of the processor.
const (
	NVIDIA Vendor = "NVIDIA"
	AMD    Vendor = "AMD"
)

// GPU is a whole card, or a slice of one that a run can have by itself.
type GPU struct {
	// Number, Model, Memory and Fault are as in pb.Gpu.
	Number uint32
	Model  string
	Memory uint64
	Fault  string
	// ID tells the GPU from all others. Card is the same for all slices of a card.
	ID, Card string
	// Index and UUID are what the vendor's runtime knows it by. NVIDIA's slices have their card's index, and not every AMD GPU has a UUID.
	Index int
	UUID  string
	// Devices are what a process must open to use it. They are empty if that is not known.
	Devices []contain.Device
}

// survey is what a driver has found at one time.
type survey struct {
	vendor Vendor
	// gpus are those that are well. Each has the number that it would get on a host that remembers none.
	gpus []GPU
	// cards are those that are well, even if they have no slices.
	cards []string
	// problem says why some may be missing. absent is set if the vendor has no card here, as far as can be told.
	problem string
	absent  bool
	// costly is set if asking wakes the cards.
	costly bool
	// sliced is as in Inventory.
	sliced []GPU
	// loads are by GPU.ID.
	loads map[string]load
}

// load is what is in use of a GPU. A driver leaves out what it cannot tell.
type load struct {
	// busy is from 0 to 1.
	busy   *float64
	memory *uint64
}

// driver asks one vendor's GPUs. Its methods are called one at a time.
type driver interface {
	// survey is told the GPUs that were there before, and those that runs hold.
	survey(ctx context.Context, known, held []GPU) survey
	// processLoads gives the load that each process puts on a GPU's card, by pid, or nil if it cannot tell.
	processLoads(ctx context.Context, g GPU) map[int]load
}

// readFields reads a file of lines that each have a name, the separator and a value. A missing file has none.
func readFields(files fs.FS, path, separator string) map[string]string {
	text, _ := fs.ReadFile(files, path)
	fields := map[string]string{}
	for line := range strings.Lines(string(text)) {
		name, value, _ := strings.Cut(line, separator)
		fields[name] = strings.TrimSpace(value)
	}
	return fields
}

func readText(files fs.FS, path string) string {
	text, _ := fs.ReadFile(files, path)
	return strings.TrimSpace(string(text))
}

// amount reads a figure, with or without its unit, in the given scale. It gives nil for such as "[N/A]".
func amount[T uint64 | float64](text string, scale T) *T {
	figure, _, _ := strings.Cut(strings.TrimSpace(text), " ")
	number, err := strconv.ParseUint(figure, 10, 64)
	if err != nil {
		return nil
	}
	return new(T(number) * scale)
}

const mebibyte, percent = uint64(1 << 20), 0.01

func orZero[T any](value *T) (zero T) {
	if value == nil {
		return zero
	}
	return *value
}

func withoutBlanks(model string) string {
	return strings.Join(strings.Fields(strings.ToValidUTF8(model, "")), "_")
}
