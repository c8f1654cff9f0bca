package plan

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"sync"

	"gridiron/execd/spool"
	"gridiron/proto/pb"
)

// Outputs knows where a job's streams are written, and which of its files must move between hosts.
type Outputs struct {
	part  *Part
	paths *Paths
	// folders is the set of output paths that have turned out to be folders.
	folders sync.Map
}

// stream is standard output or standard error, as the job describes it.
type stream struct {
	kind pb.Output_Kind
	// letter goes into the default name, as in NAME.o7. spoolFile holds the stream if it has a destination.
	letter, spoolFile string
	paths             []*pb.HostPath
	destination       *pb.HostPath
}

// NoteFolder records that an output path is a folder, which only the owner could find out. It reports whether that is new.
func (o *Outputs) NoteFolder(path string) bool {
	_, known := o.folders.LoadOrStore(path, true)
	return !known
}

// streams gives both streams, or only one if they are merged.
func (o *Outputs) streams() []stream {
	files := o.part.Spec.Files
	output := stream{pb.Output_KIND_STANDARD_OUTPUT, "o", spool.OutputFile, files.GetOutput(), files.GetDeliverOutput()}
	errors := stream{pb.Output_KIND_STANDARD_ERROR, "e", spool.ErrorFile, files.GetError(), files.GetDeliverError()}
	switch {
	case files.GetMerge() && files.MergeIntoError:
		errors.kind = output.kind
		return []stream{errors}
	case files.GetMerge():
		return []stream{output}
	}
	return []stream{output, errors}
}

// files names the files of the two streams. Prefix is "p" for those of a parallel environment's hooks.
func (o *Outputs) files(prefix string) (output, errors string) {
	streams := o.streams()
	return o.fileFor(streams[0], prefix), o.fileFor(streams[len(streams)-1], prefix)
}

// fileFor is where a stream is written on this host.
func (o *Outputs) fileFor(s stream, prefix string) string {
	switch {
	case o.part.Spec.Session != nil || string(s.destination.GetPath()) == os.DevNull:
		return os.DevNull
	case s.destination != nil:
		return o.part.Spool.Path(s.spoolFile)
	}
	path := o.paths.directory()
	if given := forHost(s.paths, o.part.Node.Host); given != "" {
		path = o.withTask(o.paths.resolve(given, path))
		if _, folder := o.folders.Load(path); !folder && !strings.HasSuffix(path, "/") {
			return path
		}
	}
	return strings.TrimSuffix(path, "/") + "/" + o.defaultName(prefix+s.letter)
}

// withTask adds the task's number to an output path, if the job is an array that asks for that.
func (o *Outputs) withTask(path string) string {
	if mark := o.part.Spec.Files.GetTaskSuffix(); mark != "" && len(o.part.Spec.Tasks) > 0 && path != os.DevNull && !strings.HasSuffix(path, "/") {
		return fmt.Sprint(path, mark, o.part.Task)
	}
	return path
}

func (o *Outputs) defaultName(letters string) string {
	spec := o.part.Spec
	name := fmt.Sprintf("%s.%s%d", spec.Name, letters, o.part.Job)
	if len(spec.Tasks) > 0 {
		name += fmt.Sprint(cmp.Or(spec.Files.GetTaskSuffix(), "."), o.part.Task)
	}
	return name
}

// Written gives the files on this host that a batch job's command writes to.
func (o *Outputs) Written() (outputs []*pb.Output) {
	if o.part.Spec.Session != nil || !o.part.First() {
		return nil
	}
	for _, s := range o.streams() {
		if path := o.fileFor(s, ""); outputs == nil || path != string(outputs[0].Path) {
			outputs = append(outputs, &pb.Output{Kind: s.kind, Host: o.part.Node.Host, Path: []byte(path)})
		}
	}
	return outputs
}

// Manifest lists the files that this host has to move, or is nil if there are none.
func (o *Outputs) Manifest() *pb.Manifest {
	part, files := o.part, o.part.Spec.Files
	if !part.First() || files == nil {
		return nil
	}
	m := &pb.Manifest{Owner: part.Owner, Group: part.Spec.Group, Umask: files.Umask, Restarted: part.Restarted}
	for _, s := range o.streams() {
		if s.destination != nil && o.fileFor(s, "") != os.DevNull {
			remote := o.remote(s.kind, s.destination)
			remote.Path, remote.Name = []byte(o.withTask(string(remote.Path))), []byte(o.defaultName(s.letter))
			m.Outgoing = append(m.Outgoing, &pb.Item{Local: []byte(o.fileFor(s, "")), Remote: remote})
		}
	}
	home := string(part.Account().Home)
	staged := func(transfer *pb.Transfer, pattern []byte) *pb.Item {
		return &pb.Item{Local: fromHome(o.paths.expand(string(transfer.Local)), home), Remote: o.remote(pb.Output_KIND_STAGED, transfer.Remote), Pattern: pattern}
	}
	for _, transfer := range files.StageIn {
		m.Incoming = append(m.Incoming, staged(transfer, o.paths.pattern(string(transfer.Remote.GetPath()))))
	}
	for _, transfer := range files.StageOut {
		pattern := o.paths.pattern(string(transfer.Local))
		if pattern != nil {
			pattern = fromHome(string(pattern), quoteWildcards(home))
		}
		m.Outgoing, m.Scratch = append(m.Outgoing, staged(transfer, pattern)), []byte(part.Scratch)
	}
	if m.Incoming == nil && m.Outgoing == nil {
		return nil
	}
	return m
}

// remote is the far end of a transfer. Its host is by default the one that the job was submitted from.
func (o *Outputs) remote(kind pb.Output_Kind, path *pb.HostPath) *pb.Output {
	return &pb.Output{Kind: kind, Host: cmp.Or(path.GetHost(), o.part.SubmittedFrom), Path: []byte(o.paths.expand(string(path.GetPath())))}
}

func fromHome(path, home string) []byte {
	if strings.HasPrefix(path, "/") {
		return []byte(path)
	}
	return []byte(strings.TrimSuffix(home, "/") + "/" + strings.TrimPrefix(path, "~/"))
}
