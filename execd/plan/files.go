package plan

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"gridiron/execd/spool"
	"gridiron/proto/pb"
)

// stream is standard output or standard error, as the job describes it.
type stream struct {
	kind pb.Output_Kind
	// letter is for the usual name.
	letter      string
	paths       []*pb.HostPath
	destination *pb.HostPath
}

// streams gives one, where the two are merged.
func (p *Plan) streams() []stream {
	files := p.Spec.Files
	output := stream{pb.Output_KIND_STANDARD_OUTPUT, "o", files.GetOutput(), files.GetDeliverOutput()}
	errors := stream{pb.Output_KIND_STANDARD_ERROR, "e", files.GetError(), files.GetDeliverError()}
	switch {
	case files.GetMerge() && files.MergeIntoError:
		errors.kind = output.kind
		return []stream{errors}
	case files.GetMerge():
		return []stream{output}
	}
	return []stream{output, errors}
}

// outputs names the files for the two streams. Prefix is "p" for those of a parallel environment's hooks.
func (p *Plan) outputs(prefix string) (output, errors string) {
	streams := p.streams()
	return p.fileFor(streams[0], prefix), p.fileFor(streams[len(streams)-1], prefix)
}

// fileFor is where a stream is written on this host.
func (p *Plan) fileFor(s stream, prefix string) string {
	switch {
	case p.Spec.Session != nil || string(s.destination.GetPath()) == os.DevNull:
		return os.DevNull
	case s.destination != nil:
		return p.Spool.Path(map[string]string{"o": spool.OutputFile, "e": spool.ErrorFile}[s.letter])
	}
	path := p.directory()
	if given := p.forHost(s.paths); given != "" {
		if path = p.suffixed(p.resolve(given, path)); !p.folders[path] && !strings.HasSuffix(path, "/") {
			return path
		}
	}
	return strings.TrimSuffix(path, "/") + "/" + p.usualName(prefix+s.letter)
}

// suffixed adds what follows an output path in an array.
func (p *Plan) suffixed(path string) string {
	if mark := p.Spec.Files.GetTaskSuffix(); mark != "" && len(p.Spec.Tasks) > 0 && path != os.DevNull && !strings.HasSuffix(path, "/") {
		return fmt.Sprint(path, mark, p.Task)
	}
	return path
}

func (p *Plan) usualName(letters string) string {
	name := fmt.Sprintf("%s.%s%d", p.Spec.Name, letters, p.Job)
	if len(p.Spec.Tasks) > 0 {
		name += fmt.Sprint(cmp.Or(p.Spec.Files.GetTaskSuffix(), "."), p.Task)
	}
	return name
}

func (p *Plan) destination(s stream) *pb.Output {
	path := p.expand(string(s.destination.Path), verbatim)
	return &pb.Output{Kind: s.kind, Host: p.hostOf(s.destination), Path: []byte(p.suffixed(path)), Name: []byte(p.usualName(s.letter))}
}

func (p *Plan) hostOf(path *pb.HostPath) string { return cmp.Or(path.GetHost(), p.SubmittedFrom) }

// Streams gives the files on this host that a batch job's command writes to.
func (p *Plan) Streams() (outputs []*pb.Output) {
	if p.Spec.Session != nil || !p.First() {
		return nil
	}
	for _, s := range p.streams() {
		if path := p.fileFor(s, ""); outputs == nil || path != string(outputs[0].Path) {
			outputs = append(outputs, &pb.Output{Kind: s.kind, Host: p.node.Host, Path: []byte(path)})
		}
	}
	return outputs
}

// Manifest lists the files that this host has to move, or is nil if there are none.
func (p *Plan) Manifest() *pb.Manifest {
	files := p.Spec.Files
	if !p.First() || files == nil {
		return nil
	}
	m := &pb.Manifest{Owner: p.Owner, Group: p.Spec.Group, Umask: files.Umask, Restarted: p.Restarted}
	for _, s := range p.streams() {
		if s.destination != nil && p.fileFor(s, "") != os.DevNull {
			m.Outgoing = append(m.Outgoing, &pb.Item{Local: []byte(p.fileFor(s, "")), Remote: p.destination(s)})
		}
	}
	for _, transfer := range files.StageIn {
		item := p.item(transfer)
		item.Pattern = p.pattern(string(transfer.Remote.GetPath()))
		m.Incoming = append(m.Incoming, item)
	}
	for _, transfer := range files.StageOut {
		item := p.item(transfer)
		if item.Pattern = p.pattern(string(transfer.Local)); item.Pattern != nil {
			item.Pattern = []byte(fromHome(string(item.Pattern), quoteWildcards(string(p.Account().Home))))
		}
		m.Outgoing, m.Scratch = append(m.Outgoing, item), []byte(p.Scratch)
	}
	if m.Incoming == nil && m.Outgoing == nil {
		return nil
	}
	return m
}

func (p *Plan) item(transfer *pb.Transfer) *pb.Item {
	return &pb.Item{
		Local: []byte(fromHome(p.expand(string(transfer.Local), verbatim), string(p.Account().Home))),
		Remote: &pb.Output{
			Kind: pb.Output_KIND_STAGED, Host: p.hostOf(transfer.Remote), Path: []byte(p.expand(string(transfer.Remote.GetPath()), verbatim)),
		},
	}
}

func fromHome(path, home string) string {
	if strings.HasPrefix(path, "/") {
		return path
	}
	return strings.TrimSuffix(home, "/") + "/" + strings.TrimPrefix(path, "~/")
}

// pattern is nil without wildcards. Those in a placeholder's value, like the brackets of a task's id, stand for themselves.
func (p *Plan) pattern(path string) []byte {
	if !strings.ContainsAny(path, "*?[") {
		return nil
	}
	return []byte(p.expand(path, quoteWildcards))
}

var quoteWildcards = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`).Replace

func verbatim(text string) string { return text }

// expand fills in the placeholders of a path that is moved to or from.
func (p *Plan) expand(path string, quote func(string) string) string {
	return substitute(path, func(name string) (string, bool) {
		value, known := p.placeholder(name)
		return quote(value), known
	})
}
