package reslist

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"gridiron/policy/pattern"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// MaxCount bounds the hosts of a chunk, and the slots on each.
const MaxCount = 1 << 20

// maxTerms bounds the terms of a sum.
const maxTerms = 10_000

var (
	digits   = pattern.LazyRegexp(`^\d+$`)
	property = pattern.LazyRegexp(`^\w[\w.-]*$`)
)

// CheckProperty keeps out what a node list could not name.
func CheckProperty(word string) error {
	if !property().MatchString(word) || digits().MatchString(word) {
		return fmt.Errorf("%.100q is not a host or a property: use letters, digits and _ . -", word)
	}
	return nil
}

// checkTerm is CheckProperty for A|B and !A too.
func checkTerm(term string) (err error) {
	for alternative := range strings.SplitSeq(term, "|") {
		err = cmp.Or(err, CheckProperty(strings.TrimPrefix(alternative, "!")))
	}
	return err
}

func readCount(into *uint32, text string, least uint64) error {
	number, err := strconv.ParseUint(text, 10, 32)
	if err != nil || number < least || number > MaxCount {
		return fmt.Errorf("%.100q is not a number from %d to %d", text, least, MaxCount)
	}
	*into = uint32(number)
	return nil
}

func readGPUCount(chunk *pb.Chunk, text string) error {
	var count uint32
	err := readCount(&count, text, 0)
	SetGPUs(chunk, count)
	return err
}

// parseSum reads terms such as 2:ppn=4+1:big. Each is a count, which may be left out, and words for take.
func parseSum(text string, take func(chunk *pb.Chunk, word string) error) (chunks []*pb.Chunk, err error) {
	if strings.Count(text, "+") >= maxTerms {
		return nil, fmt.Errorf("it may have at most %d terms", maxTerms)
	}
	for term := range strings.SplitSeq(text, "+") {
		chunk, words := &pb.Chunk{Hosts: 1, SlotsPerHost: 1}, strings.Split(term, ":")
		if digits().MatchString(words[0]) {
			err, words = readCount(&chunk.Hosts, words[0], 1), words[1:]
		}
		for i := 0; err == nil && i < len(words); i++ {
			err = take(chunk, words[i])
		}
		if err != nil {
			return nil, err
		}
		chunks = append(chunks, chunk)
	}
	return chunks, nil
}

// gpuModes may follow gpus=N. A GPU is always its job's alone, so they ask for nothing more.
var gpuModes = map[string]bool{"default": true, "shared": true, "exclusive": true, "exclusive_process": true, "exclusive_thread": true, "reseterr": true}

func parseNodes(text string) ([]*pb.Chunk, error) {
	return parseSum(text, func(chunk *pb.Chunk, word string) error {
		switch name, value, paired := strings.Cut(word, "="); {
		case !paired && GPUs(chunk) > 0 && gpuModes[word]:
			return nil
		case !paired:
			chunk.Properties = append(chunk.Properties, word)
			return checkTerm(word)
		case name == "ppn", name == "ncpus" && chunk.SlotsPerHost == 1:
			return readCount(&chunk.SlotsPerHost, value, 1)
		case name == "ncpus":
			return readCount(new(uint32), value, 1)
		case name == "gpus":
			return readGPUCount(chunk, value)
		}
		return fmt.Errorf("%.100q is not ppn=N, gpus=N or a property", word)
	})
}

// JoinNamedHosts adds up the terms that name the same one of the hosts, as in node1+node1.
// Only a list of hosts can tell that from big+big, which is two with a property.
func (d *Layout) JoinNamedHosts(hosts iter.Seq[string]) {
	if len(d.Parallelism.Chunks) < 2 {
		return
	}
	byShortName := map[string][]string{}
	for host := range hosts {
		byShortName[pattern.ShortName(host)] = append(byShortName[pattern.ShortName(host)], host)
	}
	first := map[string]*pb.Chunk{}
	d.Parallelism.Chunks = slices.DeleteFunc(d.Parallelism.Chunks, func(chunk *pb.Chunk) bool {
		host := namedHost(chunk, byShortName)
		sum := first[host]
		if host == "" || sum == nil {
			first[host] = chunk
			return false
		}
		sum.SlotsPerHost = min(sum.SlotsPerHost+chunk.SlotsPerHost, MaxCount)
		SetGPUs(sum, GPUs(sum)+GPUs(chunk))
		sum.Properties = slices.Compact(append(sum.Properties, chunk.Properties...))
		return true
	})
}

// namedHost gives "" unless a chunk is one host, and a word of it fits the name of exactly one.
func namedHost(chunk *pb.Chunk, byShortName map[string][]string) string {
	for _, word := range chunk.Properties {
		fits := slices.DeleteFunc(slices.Clone(byShortName[pattern.ShortName(word)]), func(host string) bool { return !pattern.HostMatches(word, host) })
		if chunk.Hosts == 1 && len(fits) == 1 {
			return fits[0]
		}
	}
	return ""
}

// parseSelection also gives the memory of all chunks together. It leaves the names that only a site knows as plain entries, for resolveChunk.
func parseSelection(text string) (chunks []*pb.Chunk, memory uint64, err error) {
	chunks, err = parseSum(text, func(chunk *pb.Chunk, word string) error {
		switch name, value, _ := strings.Cut(word, "="); name {
		case "ncpus":
			return readCount(&chunk.SlotsPerHost, value, 1)
		case "mpiprocs":
			return readCount(&chunk.RanksPerHost, value, 1)
		case "ompthreads":
			return readCount(&chunk.Threads, value, 1)
		case "ngpus":
			return readGPUCount(chunk, value)
		case "host", "vnode":
			chunk.Properties = append(chunk.Properties, value)
			return CheckProperty(value)
		case Memory:
			each, err := Size.Amount(value)
			memory += min(each, 1<<43) * uint64(chunk.Hosts)
			if memory > 1<<62 {
				return errors.New("the size is too large")
			}
			return err
		default:
			if value == "" || CheckProperty(name) != nil {
				return fmt.Errorf("%.100q is not NAME=VALUE", word)
			}
			chunk.Resources = append(chunk.Resources, &pb.Resource{Name: name, Value: value})
			return nil
		}
	})
	for _, chunk := range chunks {
		chunk.RanksPerHost = max(chunk.RanksPerHost, 1)
		chunk.Threads = cmp.Or(chunk.Threads, max(chunk.SlotsPerHost/chunk.RanksPerHost, 1))
	}
	return chunks, memory, err
}

// resolveChunk sorts a chunk's plain entries into what it uses up, what its hosts must offer, and properties.
func resolveChunk(chunk *pb.Chunk, site Site) error {
	written := List(chunk.Resources).Plain()
	chunk.Resources = List(chunk.Resources).NotPlain()
	for _, entry := range written {
		truth, isTruth := map[string]string{"true": entry.Name, "false": "!" + entry.Name}[strings.ToLower(entry.Value)]
		switch d := site.Resource(entry.Name); {
		case isTruth && (d == nil || site.HasProperty(entry.Name)):
			chunk.Properties = append(chunk.Properties, truth)
		case site.HasProperty(entry.Value) && (d == nil || d.Name == "arch"): // as in model=ivy
			chunk.Properties = append(chunk.Properties, entry.Value)
		case d == nil || d.Requestable == resource.Unrequestable:
			return fmt.Errorf("%.100q is not one of ncpus, mpiprocs, ompthreads, ngpus, mem and host, nor a resource or a property that jobs can ask for here", entry.Name)
		default:
			asked, err := d.Request(SiteValue(d, entry.Value))
			if err != nil {
				return err
			}
			if d.Consumption == resource.NotConsumed {
				chunk.Resources = append(chunk.Resources, &pb.Resource{Name: d.Name, Value: SiteValue(d, entry.Value)})
			} else if asked.Number > 0 {
				addDemand(chunk, d.Name, asked.Number)
			}
		}
	}
	return nil
}

// addDemand makes a chunk use up more of a consumable on each of its hosts.
func addDemand(chunk *pb.Chunk, name string, amount float64) {
	before, _ := strconv.ParseFloat(List(chunk.Resources).Value(name), 64) // none is 0
	chunk.Resources = List(chunk.Resources).Set(&pb.Resource{Name: name, Value: strconv.FormatFloat(before+amount, 'f', -1, 64), Scope: pb.Resource_SCOPE_CHUNK})
}

// SiteValue gives a value that was written among keywords in the terms of the site's own resource. There a size goes by powers of 1024.
func SiteValue(of *resource.Definition, text string) string {
	size, err := Size.Amount(text)
	if own, _ := of.Type.Parse(text); err != nil || of.Type != resource.Memory || own.Number == float64(size) && size > 0 {
		return text
	}
	return strconv.FormatUint(size, 10)
}
