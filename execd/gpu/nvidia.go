package gpu

import (
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gridiron/execd/contain"
)

// nvidia finds NVIDIA's GPUs with nvidia-smi, and their device files in /proc/driver.
type nvidia struct {
	root string
	smi  smi
	// beforeMIG is set once the driver has refused to tell the MIG mode, as those before release 450 do.
	beforeMIG bool
	// layouts are by the card's UUID.
	layouts map[string]layout
}

// layout is what takes long to ask about a card. It holds until the card's slices change.
type layout struct {
	// listing is the card's slices as `nvidia-smi -L` has them.
	listing string
	Minor   string `xml:"gpu>minor_number"`
	Slices  []struct {
		Index           string `xml:"index"`
		GPUInstance     string `xml:"gpu_instance_id"`
		ComputeInstance string `xml:"compute_instance_id"`
		Memory          string `xml:"fb_memory_usage>total"`
	} `xml:"gpu>mig_devices>mig_device"`
}

const migMode = "mig.mode.current"

// cardFields has the performance state because that is where a card says that it needs a reset.
var cardFields = []string{"index", "uuid", "name", "memory.total", "memory.used", "utilization.gpu", "persistence_mode", "pstate", migMode}

var (
	faultValue = regexp.MustCompile(`^\[?(GPU is lost|GPU requires reset)\]?$`)
	cardLine   = regexp.MustCompile(`^GPU \d+: .*\(UUID: (\S+)\)`)
	sliceLine  = regexp.MustCompile(`(?m)^\s+MIG (\S+)\s+Device\s+(\d+): \(UUID: (\S+)\)`)
)

func (n *nvidia) survey(ctx context.Context, known, _ []GPU) survey {
	cards, complaints, err := n.askCards(ctx)
	found := survey{vendor: NVIDIA, loads: map[string]load{}}
	switch status := exitStatus(err); {
	case errors.Is(err, exec.ErrNotFound):
		found.absent = true
	case (status == statusNoDevices || status == statusNoDriver) && !n.hasCardOnTheBus():
		found.absent, found.costly = true, true // a site may install the driver on every host
	case (err != nil || complaints != nil) && !errors.Is(err, errHung):
		n.askSingly(ctx, known, cards)
	}
	if complaints != nil {
		found.problem = fmt.Sprintf("nvidia-smi says: %.300s", strings.Join(complaints, "; "))
	} else if err != nil {
		found.problem = err.Error()
	}

	listings, indexes, extra := n.listSlices(ctx, cards), slices.Sorted(maps.Keys(cards)), 0
	for _, index := range indexes {
		card := cards[index]
		uuid := card["uuid"]
		whole := GPU{ID: uuid, Card: uuid, UUID: uuid, Index: index, Model: withoutBlanks(card["name"]), Memory: orZero(amount(card["memory.total"], mebibyte))}
		listing, listed := listings[uuid]
		found.costly = found.costly || card["persistence_mode"] == "Disabled"
		layout := n.layoutOf(ctx, whole, listing)
		whole.Devices = contain.DevicesAt(filepath.Join(n.root, "dev/nvidia"+layout.Minor))
		gpus := []GPU{whole}
		if card[migMode] == "Enabled" || listing != "" {
			gpus, found.sliced = n.slicesOf(whole, layout), append(found.sliced, whole)
			if !listed {
				found.problem = cmp.Or(found.problem, "`nvidia-smi -L` does not list "+uuid)
				continue
			}
		}
		for i := range gpus {
			gpus[i].Number = uint32(index)
			if i > 0 { // further slices come after all cards, so that each card keeps its index
				extra++
				gpus[i].Number = uint32(slices.Max(indexes) + extra)
			}
		}
		found.gpus, found.cards = append(found.gpus, gpus...), append(found.cards, uuid)
		found.loads[uuid] = load{amount(card["utilization.gpu"], percent), amount(card["memory.used"], mebibyte)}
	}
	if found.problem != "" || found.absent {
		clear(n.layouts) // a driver that is loaded again may give out other minor numbers
	}
	return found
}

// askCards gives the cards that are well, by index, and what nvidia-smi says of the others.
func (n *nvidia) askCards(ctx context.Context, options ...string) (cards map[int]row, complaints []string, _ error) {
	fields := cardFields
	if n.beforeMIG {
		fields = fields[:len(fields)-1]
	}
	rows, err := n.smi.query(ctx, "gpu", fields, options...)
	if exitStatus(err) == statusBadArgument && !n.beforeMIG && options == nil {
		n.beforeMIG = true
		return n.askCards(ctx)
	}
	cards = map[int]row{}
	for _, r := range rows {
		index, err := strconv.Atoi(r["index"])
		fault := slices.IndexFunc(fields, func(field string) bool { return faultValue.MatchString(r[field]) })
		switch {
		case err != nil:
			complaints = append(complaints, r["index"])
		case fault >= 0:
			complaints = append(complaints, fmt.Sprintf("card %d: %s", index, strings.Trim(r[fields[fault]], "[]")))
		case r["uuid"] == "" || r["uuid"][0] == '[':
			complaints = append(complaints, fmt.Sprintf("card %d has no UUID", index))
		default:
			cards[index] = r
		}
	}
	return cards, complaints, err
}

// askSingly adds the cards that answer when they are asked by themselves. With older drivers, one lost card fails the question about all.
func (n *nvidia) askSingly(ctx context.Context, known []GPU, cards map[int]row) {
	const lookAhead = 2
	count := len(n.driverFiles())
	for _, g := range known {
		count = max(count, g.Index+1)
	}
	for index, last := 0, -1; index < count || count == 0 && index <= last+lookAhead; index++ {
		if cards[index] == nil {
			single, _, err := n.askCards(ctx, "-i", strconv.Itoa(index))
			if errors.Is(err, errHung) {
				return
			}
			maps.Copy(cards, single)
		}
		if cards[index] != nil {
			last = index
		}
	}
}

// listSlices gives the lines that `nvidia-smi -L` has below each card, by its UUID. It asks only if some card may have slices.
func (n *nvidia) listSlices(ctx context.Context, cards map[int]row) map[string]string {
	if !slices.ContainsFunc(slices.Collect(maps.Values(cards)), func(card row) bool { return card[migMode] == "Enabled" || card[migMode] == "" }) {
		return nil
	}
	output, _ := n.smi.run(ctx, "-L") // a card that it leaves out is reported
	listings, uuid := map[string]string{}, ""
	for line := range strings.Lines(output) {
		if match := cardLine.FindStringSubmatch(line); match != nil {
			uuid, listings[match[1]] = match[1], ""
		} else if sliceLine.MatchString(line) {
			listings[uuid] += line
		}
	}
	return listings
}

func (n *nvidia) slicesOf(whole GPU, layout layout) (gpus []GPU) {
	// The driver makes a capability's file only when it is first wanted, but all have the same major number.
	files, _ := filepath.Glob(filepath.Join(n.root, "dev/nvidia-caps/nvidia-cap*"))
	sibling := contain.DevicesAt(files[:min(len(files), 1)]...)
	minors := readFields(os.DirFS(n.root), "proc/driver/nvidia-caps/mig-minors", " ")
	for _, match := range sliceLine.FindAllStringSubmatch(layout.listing, -1) {
		profile, index, uuid := match[1], match[2], match[3]
		g := GPU{ID: uuid, Card: whole.Card, UUID: uuid, Index: whole.Index, Model: whole.Model + "_MIG_" + profile, Devices: slices.Clone(whole.Devices)}
		for _, slice := range layout.Slices {
			if slice.Index != index {
				continue
			}
			g.Memory = orZero(amount(slice.Memory, mebibyte))
			instance := "gpu" + layout.Minor + "/gi" + slice.GPUInstance
			for _, capability := range []string{instance + "/access", instance + "/ci" + slice.ComputeInstance + "/access"} {
				if minor := amount(minors[capability], uint64(1)); minor != nil && sibling != nil {
					g.Devices = append(g.Devices, sibling[0].WithMinor(uint32(*minor)))
				}
			}
		}
		gpus = append(gpus, g)
	}
	return gpus
}

func (n *nvidia) layoutOf(ctx context.Context, card GPU, listing string) layout {
	if kept, found := n.layouts[card.UUID]; found && kept.listing == listing {
		return kept
	}
	l := layout{listing: listing}
	for _, file := range n.driverFiles() {
		if fields := readFields(os.DirFS(n.root), file, ":"); fields["GPU UUID"] == card.UUID {
			l.Minor = fields["Device Minor"]
		}
	}
	var err error
	if l.Minor == "" || listing != "" {
		var output string
		output, err = n.smi.run(ctx, "-q", "-x", "-i", strconv.Itoa(card.Index))
		_ = xml.Unmarshal([]byte(output), &l) // what it does not tell stays unknown
	}
	l.Minor = cmp.Or(l.Minor, strconv.Itoa(card.Index))
	if err == nil {
		n.layouts[card.UUID] = l
	}
	return l
}

// driverFiles are the driver's descriptions of its cards, lost ones included.
func (n *nvidia) driverFiles() []string {
	files, _ := fs.Glob(os.DirFS(n.root), "proc/driver/nvidia/gpus/*/information")
	return files
}

func (n *nvidia) hasCardOnTheBus() bool {
	const vendor, displayClass = "0x10de", "0x03"
	files := os.DirFS(n.root)
	devices, _ := fs.Glob(files, "sys/bus/pci/devices/*")
	return slices.ContainsFunc(devices, func(device string) bool {
		return readText(files, path.Join(device, "vendor")) == vendor && strings.HasPrefix(readText(files, path.Join(device, "class")), displayClass)
	})
}

// processLoads has no busy time for a card in MIG mode, since nvidia-smi has none.
func (n *nvidia) processLoads(ctx context.Context, g GPU) map[int]load {
	card := strconv.Itoa(g.Index)
	rows, err := n.smi.query(ctx, "compute-apps", []string{"pid", "used_memory"}, "-i", card)
	if err != nil {
		return nil
	}
	var busy map[int]float64
	if g.ID == g.Card && rows != nil {
		busy = n.busyByProcess(ctx, card)
	}
	loads := map[int]load{}
	for _, r := range rows {
		pid, _ := strconv.Atoi(r["pid"])
		l := load{memory: amount(r["used_memory"], mebibyte)}
		if share, known := busy[pid]; known {
			l.busy = &share
		}
		loads[pid] = l
	}
	return loads
}

// busyByProcess reads `nvidia-smi pmon`. Its columns differ between releases, and it has "-" for a process that was idle.
func (n *nvidia) busyByProcess(ctx context.Context, card string) map[int]float64 {
	output, _ := n.smi.run(ctx, "pmon", "-c", "1", "-s", "u", "-i", card) // not every card has it
	heading, lines, _ := strings.Cut(output, "\n")
	columns := strings.Fields(strings.TrimPrefix(heading, "#"))
	pid, sm := slices.Index(columns, "pid"), slices.Index(columns, "sm")
	busy := map[int]float64{}
	for line := range strings.Lines(lines) {
		if cells := strings.Fields(line); min(pid, sm) >= 0 && max(pid, sm) < len(cells) {
			process, _ := strconv.Atoi(cells[pid])
			busy[process] = orZero(amount(cells[sm], percent))
		}
	}
	return busy
}
