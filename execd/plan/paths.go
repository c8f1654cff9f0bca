package plan

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gridiron/policy/pathalias"
	"gridiron/policy/pattern"
	"gridiron/policy/shellword"
	"gridiron/proto/pb"
)

// Paths turns the paths that a job names into those of this host.
type Paths struct {
	// LacksOrigin says that this host has the folder of submission only under its resolved name.
	// The shepherd sets it before any process starts.
	LacksOrigin bool

	part         *Part
	placeholders []*pb.Binding
	aliases      []*pb.PathAlias
}

// CoreFolders lists where a core from the scratch folder may be kept, the best place first.
func (p *Paths) CoreFolders() []string {
	return []string{p.directory(), string(p.part.Account().Home), p.part.ScratchParent}
}

// directory is the job's working folder.
func (p *Paths) directory() string {
	return cmp.Or(p.resolve(cmp.Or(p.alias(p.part.Spec.Files.GetDirectory()), "."), string(p.part.Account().Home)), "/")
}

// alias gives this host's name for one of the submit host's folders or programs, by sge_aliases.
func (p *Paths) alias(path []byte) string { return p.aliasOn(p.part.Node.Host, string(path)) }

func (p *Paths) aliasOn(host, path string) string {
	return pathalias.Apply(p.aliases, path, p.part.SubmittedFrom, host)
}

func (p *Paths) input() string {
	if path := forHost(p.part.Spec.Files.GetInput(), p.part.Node.Host); path != "" {
		return p.resolve(path, p.directory())
	}
	return os.DevNull
}

// resolve fills in a path's placeholders, and takes it from base if it is relative.
func (p *Paths) resolve(path, base string) string {
	if rest, tilde := strings.CutPrefix(path, "~"); tilde {
		if user, _, _ := strings.Cut(rest, "/"); user == "" || user == p.part.Owner.Name {
			base, path = string(p.part.Account().Home), "."+rest[len(user):]
		}
	}
	path = p.expand(path)
	if !filepath.IsAbs(path) {
		// Not filepath.Join: what ".." means after a link is the kernel's to say.
		path = strings.TrimSuffix(strings.TrimSuffix(base, "/")+"/"+strings.TrimPrefix(path, "./"), "/.")
	}
	return p.onThisHost(path)
}

// onThisHost gives a path that lies in the folder of submission the name that it has here.
func (p *Paths) onThisHost(path string) string {
	if spec := p.part.Spec; p.LacksOrigin && strings.HasPrefix(path+"/", string(spec.Origin)+"/") {
		return string(spec.ResolvedOrigin) + path[len(spec.Origin):]
	}
	return path
}

// expand fills in a path's placeholders, such as $JOB_ID and ${PBS_JOBID%%.*}.
func (p *Paths) expand(path string) string {
	return p.fill(path, func(value string) string { return value })
}

// fill is expand with each value quoted. A form stays as it is if its variable is no placeholder.
func (p *Paths) fill(path string, quote func(string) string) string {
	return shellword.ReplaceForms(path, func(form shellword.Form) string {
		if !slices.ContainsFunc(p.placeholders, func(binding *pb.Binding) bool { return binding.Name == form.Name }) {
			return form.Text
		}
		return quote(form.Expand(func(name string) string {
			value, _ := p.placeholder(name)
			return value
		}))
	}, func(plain string) string {
		return substitute(plain, func(name string) (string, bool) {
			value, known := p.placeholder(name)
			return quote(value), known
		})
	})
}

// pattern is expand for a path with wildcards, and gives nil for any other.
// Wildcards in a placeholder's value, like the brackets of a task's id, stand for themselves.
func (p *Paths) pattern(path string) []byte {
	if !strings.ContainsAny(path, "*?[") {
		return nil
	}
	return []byte(p.fill(path, quoteWildcards))
}

var quoteWildcards = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`).Replace

func (p *Paths) placeholder(name string) (string, bool) {
	for _, binding := range p.placeholders {
		if binding.Name == name {
			return valueOf(binding, p.part.fact)
		}
	}
	return "", false
}

// forHost picks a host's path from a list, or else the path that names no host, or else "".
func forHost(paths []*pb.HostPath, host string) string {
	var general []byte
	for _, path := range paths {
		if path.Host == "" {
			general = path.Path
		} else if pattern.HostMatches(path.Host, host) {
			return string(path.Path)
		}
	}
	return string(general)
}

// substitute replaces $NAME and ${NAME} where lookup knows the name. The
// longest known name counts, so $JOB_ID_x is $JOB_ID followed by _x.
func substitute(text string, lookup func(name string) (string, bool)) string {
	const longestName = 32
	before, rest, found := strings.Cut(text, "$")
	if !found {
		return text
	}
	if name, after, closed := strings.Cut(strings.TrimPrefix(rest, "{"), "}"); closed && rest[0] == '{' {
		if value, known := lookup(name); known {
			return before + value + substitute(after, lookup)
		}
	}
	for end := min(len(rest), longestName); end > 0; end-- {
		if value, known := lookup(rest[:end]); known {
			return before + value + substitute(rest[end:], lookup)
		}
	}
	return before + "$" + substitute(rest, lookup)
}
