package sitedump

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"gridiron/client"
	"gridiron/client/render"
	"gridiron/client/sge"
	"gridiron/client/sge/workdump"
	"gridiron/policy/accounting"
	"gridiron/policy/config"
	"gridiron/policy/pattern"
	"gridiron/proto/pb"
)

// Source is a running cluster, as its own qconf shows it.
type Source struct {
	Qconf string
	// Gridiron is set if the cluster is a Gridiron, and not a Grid Engine.
	Gridiron bool
	// root is Grid Engine's $SGE_ROOT.
	root string
}

const debianRoot = "/var/lib/gridengine"

// FindSource uses the given qconf. Without one it prefers Grid Engine's to
// Gridiron's, whichever comes first on the PATH.
func FindSource(qconf string) (*Source, error) {
	candidates := []string{qconf}
	if qconf == "" {
		folders := render.Filter(filepath.SplitList(os.Getenv("PATH")), filepath.IsAbs)
		candidates = render.Map(folders, func(dir string) string { return filepath.Join(dir, "qconf") })
	}
	var ours *Source
	for _, candidate := range candidates {
		path, err := exec.LookPath(candidate)
		if err != nil && qconf != "" {
			return nil, fmt.Errorf("cannot run %s: %w", qconf, errors.Unwrap(err))
		}
		switch program, _ := filepath.EvalSymlinks(path); {
		case err != nil:
		case filepath.Base(program) == "gridiron-commands":
			ours = cmp.Or(ours, &Source{Qconf: path, Gridiron: true})
		default:
			return &Source{Qconf: path, root: rootOf(program)}, nil
		}
	}
	if ours == nil {
		return nil, errors.New("there is no qconf on the PATH; source Grid Engine's settings.sh, or give --qconf")
	}
	return ours, nil
}

// rootOf finds the root folder of the Grid Engine that has this qconf. It checks $SGE_ROOT, since Gridiron's settings.sh sets that too.
// Grid Engine's programs lie in ROOT/bin/ARCH, except on Debian.
func rootOf(program string) string {
	for _, root := range []string{os.Getenv("SGE_ROOT"), filepath.Join(program, "../../.."), debianRoot} {
		if root != "" && !absent(sge.CommonFile(root, "bootstrap")) {
			return root
		}
	}
	return os.Getenv("SGE_ROOT")
}

// nothingToShow matches the errors with which qconf says that a list is empty.
var nothingToShow = pattern.LazyRegexp(`(?m)^(no .* defined|No resource quota set found|no sharetree element|\S+ is not known as a user)$`)

// runQconf returns what qconf prints, which is nothing if there is no such object.
func (s *Source) runQconf(ctx context.Context, args ...string) ([]byte, error) {
	text, complaint, err := output(s.command(ctx, s.Qconf, args...))
	if err != nil && !nothingToShow().MatchString(complaint) {
		return nil, err
	}
	return text, nil
}

// runProgram gives what another of Grid Engine's programs prints. Its times are in UTC, so that they mean the same on any host.
func (s *Source) runProgram(ctx context.Context, name string, args ...string) ([]byte, error) {
	command := s.command(ctx, s.program(name), args...)
	command.Env = append(command.Env, "TZ=UTC")
	text, _, err := output(command)
	return text, err
}

// program looks beside qconf, and then in utilbin.
func (s *Source) program(name string) string {
	beside := filepath.Join(filepath.Dir(s.Qconf), name)
	qconf, _ := filepath.EvalSymlinks(s.Qconf) // FindSource has found it
	anyArchitecture, _ := filepath.Glob(filepath.Join(s.root, "utilbin", "*", name))
	candidates := append([]string{beside, filepath.Join(s.root, "utilbin", filepath.Base(filepath.Dir(qconf)), name)}, anyArchitecture...)
	return cmp.Or(render.Find(candidates, func(path string) bool { return !absent(path) }), beside)
}

func (s *Source) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, program, args...)
	command.Env = append(os.Environ(), "LC_ALL=C", "SGE_ROOT="+s.root)
	return command
}

// output runs a command. Some of Grid Engine's say why they fail at the end of their standard output.
func output(command *exec.Cmd) (text []byte, complaint string, err error) {
	var stderr bytes.Buffer
	command.Stderr = &stderr
	text, err = command.Output()
	complaint = strings.TrimSpace(stderr.String())
	if err != nil {
		err = fmt.Errorf("%.200s: %s", command, cmp.Or(complaint, string(bytes.TrimSpace(text[max(0, len(text)-300):])), err.Error()))
	}
	return text, complaint, err
}

// Export writes a dump into dir, which must be new or empty, and says what it had to leave out.
// After an error dir is empty: the import of half a site would delete the other half.
//
// With take, Grid Engine is made to hold the waiting jobs, so that an import may have them.
func (s *Source) Export(ctx context.Context, dir string, take bool) (warnings []string, err error) {
	if take && s.Gridiron {
		return nil, errors.New("--take-jobs is for a Grid Engine, and " + s.Qconf + " is Gridiron's; a backup keeps a Gridiron's jobs")
	}
	if present, _ := os.ReadDir(dir); len(present) > 0 {
		return nil, fmt.Errorf("%s is not empty; name a new folder", dir)
	}
	draft := filepath.Join(dir, ".unfinished")
	if err := os.MkdirAll(draft, 0o777); err != nil {
		return nil, err
	}
	defer os.RemoveAll(draft)
	for _, p := range parts {
		if err := s.exportPart(ctx, p, filepath.Join(draft, p.path)); err != nil {
			return nil, err
		}
	}
	if s.Gridiron {
		warnings, err = exportGridiron(ctx, filepath.Join(draft, accountingFile))
	} else {
		warnings, err = s.exportGridEngine(ctx, draft, take)
		err = errors.Join(err, s.copyPathAliases(draft))
	}
	if err != nil {
		return nil, err
	}
	written, err := entries(draft)
	for _, name := range written {
		err = errors.Join(err, os.Rename(filepath.Join(draft, name), filepath.Join(dir, name)))
	}
	return warnings, err
}

func (s *Source) exportPart(ctx context.Context, p part, path string) error {
	if p.list == "" {
		return s.save(ctx, path, p.show)
	}
	listing, err := s.runQconf(ctx, p.list)
	if err != nil && p.kind == pb.Kind_KIND_JOB_CLASS && strings.Contains(err.Error(), "invalid option argument") {
		return nil // only Univa has job classes
	} else if err != nil {
		return err
	}
	names := strings.Fields(string(listing))
	if p.kind == pb.Kind_KIND_JOB_CLASS {
		// Univa may list each variant, and has a class of its own that is only a template.
		names = render.Map(names, func(variant string) string { return strings.SplitN(variant, ".", 2)[0] })
		names = slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "template" })
	}
	if p.global {
		names = append(names, config.Global)
	}
	if err := os.Mkdir(path, 0o777); err != nil {
		return err
	}
	for _, name := range names {
		if name != filepath.Base(name) || name[0] == '.' {
			return fmt.Errorf("qconf %s lists %q, which cannot be the name of a file", p.list, name)
		}
		if err := s.save(ctx, filepath.Join(path, name), p.show, name); err != nil {
			return err
		}
	}
	return nil
}

func (s *Source) save(ctx context.Context, path string, args ...string) error {
	text, err := s.runQconf(ctx, args...)
	if len(text) == 0 {
		return err
	}
	return os.WriteFile(path, text, 0o666)
}

func create(path string, fill func(*bufio.Writer) error) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file)
	return errors.Join(fill(out), out.Flush(), file.Close())
}

// exportGridiron writes a Gridiron cluster's accounting, and warns of the settings that its qconf does not show.
func exportGridiron(ctx context.Context, path string) (warnings []string, err error) {
	cluster, err := client.Dial()
	if err != nil {
		return nil, err
	}
	defer cluster.Close()
	stored, err := cluster.GetConfig(ctx, &pb.GetConfigRequest{})
	if err != nil {
		return nil, err
	}
	if names := onlyInQmgr(stored.Objects); names != "" {
		warnings = append(warnings, "the dump lacks what was set with qmgr for "+names+"; save it with qmgr -c 'print server' -c 'print node'")
	}
	// The records come from the server, so that this works on any host.
	return warnings, create(path, func(out *bufio.Writer) error {
		out.WriteString(accounting.Header)
		for record, err := range cluster.Accounting(ctx, &pb.AccountingRequest{}) {
			if err == nil {
				_, err = out.Write(accounting.RecordOf(record).AppendLine(out.AvailableBuffer()))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// exportGridEngine adds what qconf does not show. Unless the jobs are to be taken, a dump will do without its work.
func (s *Source) exportGridEngine(ctx context.Context, dir string, take bool) (warnings []string, err error) {
	master, unknownSpool := readSpool(s.root)
	if warnings, err = s.copyHistory(dir, master.dir); err != nil {
		return nil, err
	}
	source := workdump.Source{Run: s.runProgram, Spool: master.dir, ShareTree: !absent(filepath.Join(dir, "share-tree"))}
	work, more := filepath.Join(dir, workdump.Folder), []string(nil)
	err = unknownSpool
	if err == nil && take {
		source.Script, err = s.scriptReader(master)
	}
	if err == nil {
		more, err = source.Export(ctx, work, take)
	}
	if err == nil || take || ctx.Err() != nil {
		return append(warnings, more...), err
	}
	return append(warnings, fmt.Sprintf("the dump has no jobs, reservations, queue states or usage: %v", err)), os.RemoveAll(work)
}

// copyHistory copies the files that only the master host is sure to have.
func (s *Source) copyHistory(dir, spoolDir string) (warnings []string, err error) {
	originals := render.Map(accountingFiles, func(name string) string { return sge.CommonFile(s.root, name) })
	originals = slices.DeleteFunc(originals, absent)
	if len(originals) == 0 {
		originals = []string{sge.CommonFile(s.root, accountingFile)} // for the warning
	}
	if spoolDir != "" {
		originals = append(originals, filepath.Join(spoolDir, lastJobFile))
	} else {
		warnings = append(warnings, "the dump has no "+lastJobFile+": the master's spool directory is not known")
	}
	if aliases := sge.CommonFile(s.root, config.HostAliases); !absent(aliases) {
		originals = append(originals, aliases)
	}
	for _, path := range originals {
		original, err := os.Open(path)
		if err != nil {
			warnings = append(warnings, fmt.Sprintf("the dump has no %s: %v", filepath.Base(path), err))
			continue
		}
		err = create(filepath.Join(dir, filepath.Base(path)), func(out *bufio.Writer) error {
			_, err := io.Copy(out, original)
			return err
		})
		if err := errors.Join(err, original.Close()); err != nil {
			return nil, err
		}
	}
	return warnings, nil
}
