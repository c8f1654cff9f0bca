package gpu

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"

	"gridiron/execd/contain"
)

const kfdNodes = "sys/class/kfd/kfd/topology/nodes"

// amd finds AMD's GPUs where ROCm's runtime does, in the kernel's KFD topology. That takes no program, and wakes no card.
type amd struct {
	root string
	// kfdIDs are what the files of a process call each GPU, by GPU.ID.
	kfdIDs map[string]string
}

func (a *amd) survey(_ context.Context, _, held []GPU) survey {
	files, found := os.DirFS(a.root), survey{vendor: AMD, loads: map[string]load{}}
	nodes, _ := fs.Glob(files, kfdNodes+"/*")
	slices.SortFunc(nodes, func(x, y string) int { return cmp.Or(len(x)-len(y), cmp.Compare(x, y)) }) // by number
	drm, partitions := map[string]string{}, map[string]int{}
	for _, node := range nodes {
		properties := readFields(files, node+"/properties", " ")
		number := func(name string) uint64 { return orZero(amount(properties[name], uint64(1))) }
		if number("simd_count") == 0 {
			continue // a processor, or a GPU that the daemon itself may not open
		}
		location, render := number("location_id"), "renderD"+properties["drm_render_minor"]
		g := GPU{Number: uint32(len(found.gpus)), Index: len(found.gpus), Card: fmt.Sprintf("%04x:%02x:%02x", number("domain"), location>>8, location>>3&0x1f)}
		g.ID = fmt.Sprintf("%s.%d", g.Card, location&7)
		device := "sys/class/drm/" + render + "/device"
		version := number("gfx_target_version")
		g.Model = withoutBlanks(readText(files, device+"/product_name"))
		if g.Model == "" && version != 0 {
			g.Model = fmt.Sprintf("gfx%d%x%x", version/10000, version/100%100, version%100)
		}
		if unique := number("unique_id"); unique != 0 {
			g.UUID = fmt.Sprintf("GPU-%016x", unique)
		}
		g.Memory, g.Devices = videoMemory(files, node), a.devicesOf(files, device, render)
		drm[g.ID], a.kfdIDs[g.ID] = device, readText(files, node+"/gpu_id")
		partitions[g.Card]++
		found.gpus, found.cards = append(found.gpus, g), append(found.cards, g.Card)
	}
	for i, g := range found.gpus {
		if partitions[g.Card] > 1 {
			found.gpus[i].UUID = "" // the partitions of a card may all have the card's, and its load is that of them all
		} else if slices.ContainsFunc(held, g.is) {
			found.loads[g.ID] = load{amount(readText(files, drm[g.ID]+"/gpu_busy_percent"), percent), amount(readText(files, drm[g.ID]+"/mem_info_vram_used"), uint64(1))}
		}
	}
	found.absent = found.gpus == nil
	return found
}

func videoMemory(files fs.FS, node string) (bytes uint64) {
	const publicFrameBuffer, privateFrameBuffer = "1", "2"
	banks, _ := fs.Glob(files, node+"/mem_banks/*/properties")
	for _, bank := range banks {
		if fields := readFields(files, bank, " "); fields["heap_type"] == publicFrameBuffer || fields["heap_type"] == privateFrameBuffer {
			bytes += orZero(amount(fields["size_in_bytes"], uint64(1)))
		}
	}
	return bytes
}

// devicesOf gives a GPU's render node, and its primary node, through which it can be used too. /dev/kfd is common to all.
func (a *amd) devicesOf(files fs.FS, device, render string) []contain.Device {
	nodes, _ := fs.Glob(files, device+"/drm/card*")
	paths := []string{filepath.Join(a.root, "dev/dri", render)}
	for _, node := range nodes {
		paths = append(paths, filepath.Join(a.root, "dev/dri", path.Base(node)))
	}
	return contain.DevicesAt(paths...)
}

// processLoads has only memory, since the kernel keeps no busy time for a process that computes.
func (a *amd) processLoads(_ context.Context, g GPU) map[int]load {
	files, loads := os.DirFS(a.root), map[int]load{}
	users, _ := fs.Glob(files, "sys/class/kfd/kfd/proc/*/vram_"+a.kfdIDs[g.ID])
	for _, file := range users {
		pid, _ := strconv.Atoi(path.Base(path.Dir(file)))
		loads[pid] = load{memory: amount(readText(files, file), uint64(1))}
	}
	return loads
}
