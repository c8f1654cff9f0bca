package config

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"gridiron/policy/pattern"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// A resource map (RSMAP) is a consumable whose units have names, as in complex_values card=2(left right).

// maxIDs bounds the units of one map.
const maxIDs = 1 << 16

// MaxGPUs keeps a count that is meant as "plenty" from being taken for numbered devices.
const MaxGPUs = 1024

// ID is one name in a resource map.
type ID struct {
	Name string
	// Shares is how often the map lists the id.
	Shares int
	// GPU is the number of the host's GPU that the id stands for, in the map of GPUs.
	GPU uint32
	// Devices are files that only a job with this id may open.
	Devices []string
	// Cores is a topology such as SCCscc. A job with this id is bound to the cores in capitals. It is empty for any core.
	Cores string
	// Values are resources that the id offers. A job that asks for one gets only ids that meet its request.
	Values map[string]resource.Value
}

var (
	// mapItem is an item of a list whose blanks and commas, within the parentheses, do not end it.
	mapItem = pattern.LazyRegexp(`[^ \t,=]+=\d+\([^()]*(?:\)|$)`)
	idWord  = pattern.LazyRegexp(`^[ ,]*([\w./+-]+)(:\w*)?(?:\[([^\[\]]*)\])?(?:[ ,]+|$)`)
	idCores = pattern.LazyRegexp(`^:[SsCcTt]*C[SsCcTt]*$`)
	idRange = pattern.LazyRegexp(`^(\d{1,9})-(\d{1,9})$`)
)

// hostValues is values for a host, which may also list the ids of maps.
func hostValues(h *Host) Syntax {
	reset := func() { h.Values, h.Maps = map[string]resource.Value{}, nil }
	return pairs(",").referringTo(pb.Kind_KIND_RESOURCE).resetting(reset).eachItem(func(c *compiler, item string) (err error) {
		name, value, _ := strings.Cut(item, "=")
		definition := c.cluster.Resources[name]
		count, list, listed := strings.Cut(value, "(")
		if !definition.HasIDs {
			count, listed = value, false
		}
		if h.Values[name], err = parseAmount(definition, count); err != nil {
			return err
		}
		// A bare count of GPUs for the whole cluster is only a bound on their use.
		amount, onlyCounts := h.Values[name].Number, definition.IsGPU && !listed && (h.Name == Global || h.Values[name].Number > MaxGPUs)
		if !definition.HasIDs || onlyCounts {
			return nil
		}
		if h.Maps == nil {
			h.Maps = map[string][]ID{}
		}
		h.Maps[name], err = c.parseMap(amount, list, listed)
		return inContext(name, err)
	})
}

// parseMap reads what follows the opening parenthesis. A map without a list has the ids from 0.
func (c *compiler) parseMap(amount float64, list string, listed bool) ([]ID, error) {
	list, closed := strings.CutSuffix(list, ")")
	switch {
	case amount > maxIDs:
		return nil, fmt.Errorf("a map may have at most %d ids", maxIDs)
	case listed && !closed:
		return nil, fmt.Errorf("write the ids as N(ID ID ...), with no blank before the parenthesis and none missing")
	case !listed && amount >= 1:
		list = fmt.Sprint("0-", math.Floor(amount)-1)
	}
	var ids []ID
	index, total := map[string]int{}, 0
	for strings.Trim(list, " ,") != "" && total <= maxIDs {
		word := idWord().FindStringSubmatch(list)
		if word == nil {
			return nil, fmt.Errorf("%.60q does not begin with an id: use letters, digits and _ . / + -", strings.TrimLeft(list, " ,"))
		} else if word[2] != "" && !idCores().MatchString(word[2]) {
			return nil, fmt.Errorf("%.60q does not end in a topology with some core in capitals, as in a:SCCScc", word[1]+word[2])
		}
		list = list[len(word[0]):]
		for _, name := range expandRange(word[1]) {
			if _, seen := index[name]; !seen {
				index[name], ids = len(ids), append(ids, ID{Name: name, GPU: uint32(len(ids))})
			}
			id := &ids[index[name]]
			id.Shares, id.Cores, total = id.Shares+1, cmp.Or(strings.TrimPrefix(word[2], ":"), id.Cores), total+1
			if err := c.readProperties(id, word[3]); err != nil {
				return nil, inContext(name, err)
			}
		}
	}
	if listed && float64(total) != amount {
		return nil, fmt.Errorf("the amount is %.0f, but the list has %s", amount, idCount(total))
	}
	numberGPUs(ids)
	return ids, nil
}

func idCount(total int) string {
	if total > maxIDs {
		return "more"
	}
	return strconv.Itoa(total)
}

// expandRange gives the ids that FIRST-LAST stands for, up to one more than a map may have, and any other word as it is.
func expandRange(word string) (names []string) {
	ends := idRange().FindStringSubmatch(word)
	if ends == nil {
		return []string{word}
	}
	first, _ := strconv.Atoi(ends[1])
	last, _ := strconv.Atoi(ends[2])
	for number := first; number <= last && len(names) <= maxIDs; number++ {
		names = append(names, strconv.Itoa(number))
	}
	return names
}

// readProperties reads NAME=VALUE,... from between an id's brackets.
func (c *compiler) readProperties(id *ID, text string) (err error) {
	for _, item := range pattern.List(text) {
		name, value, _ := strings.Cut(item, "=")
		switch definition := c.cluster.Resources[name]; {
		case name == "device" || name == "devices":
			id.Devices = append(id.Devices, strings.Split(value, ";")...)
			if slices.ContainsFunc(id.Devices, func(path string) bool { return !strings.HasPrefix(path, "/") }) {
				return fmt.Errorf(`the path in %q must start with a "/"`, item)
			}
		case definition == nil || definition.Consumption != resource.NotConsumed:
			c.warn("%s: an id's %s has no effect, since it is neither device nor a resource that is only compared", c.owner, name)
		default:
			c.cluster.OfferedByIDs[definition.Name] = true
			if id.Values == nil {
				id.Values = map[string]resource.Value{}
			}
			if id.Values[definition.Name], err = parseAmount(definition, value); err != nil {
				return err
			}
		}
	}
	return nil
}

// numberGPUs takes ids such as 2 and 3, or gpu2 and gpu3, for the GPUs of those numbers. Ids such as left and right keep their places in the list.
func numberGPUs(ids []ID) {
	numbers, seen := make([]uint32, len(ids)), map[uint64]bool{}
	for i, id := range ids {
		number, err := strconv.ParseUint(strings.TrimLeft(strings.ToLower(id.Name), "abcdefghijklmnopqrstuvwxyz_/"), 10, 10)
		if err != nil || seen[number] {
			return
		}
		numbers[i], seen[number] = uint32(number), true
	}
	for i := range ids {
		ids[i].GPU = numbers[i]
	}
}
